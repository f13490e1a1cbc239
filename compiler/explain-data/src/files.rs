//! Numbers the source files that a survey names.

use pgokit_llvm::SourcePlace;
use pgokit_protocol::explain_data::Location;
use std::collections::HashMap;

#[derive(Default)]
pub struct Files {
    paths: Vec<Vec<u8>>,
    numbers: HashMap<Vec<u8>, u32>,
}

impl Files {
    pub fn locate(&mut self, place: Option<SourcePlace>) -> Option<Location> {
        let SourcePlace { file, line, column } = place?;
        let file = *self.numbers.entry(file).or_insert_with_key(|path| {
            self.paths.push(path.clone());
            self.paths.len() as u32 - 1
        });
        Some(Location { file, line, column })
    }

    pub fn into_paths(self) -> Vec<Vec<u8>> {
        self.paths
    }
}
