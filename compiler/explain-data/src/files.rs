//! Interns the paths of the source files that the explain data refers to.

use pgokit_llvm::SourceLocation;
use pgokit_protocol::explain_data::Location;
use std::collections::HashMap;

#[derive(Default)]
pub struct Files {
    paths: Vec<Vec<u8>>,
    numbers: HashMap<Vec<u8>, u32>,
}

impl Files {
    pub fn locate(&mut self, place: Option<SourceLocation>) -> Option<Location> {
        let SourceLocation { file, line, column } = place?;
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
