//! Keeps the shapes of the functions that ran.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pgokit_shapes::Collection;

use crate::error::{Error, ErrorKind, Result};
use crate::flat::FlatRecords;
use crate::inputs::Input;
use crate::profile::Profile;
use crate::source::Source;

#[derive(Default)]
pub(super) struct StoredShapes {
    collection: Collection,
    /// By the rank of their input.
    faults: BTreeMap<usize, pgokit_shapes::Error>,
}

impl StoredShapes {
    pub fn add(&mut self, rank: usize, trailer: &[u8]) {
        self.faults.extend(self.collection.add_trailer(trailer).err().map(|fault| (rank, fault)));
    }

    pub fn join(&mut self, other: Self) {
        self.collection.join(other.collection);
        self.faults.extend(other.faults);
    }

    /// Makes the profile's trailer, and returns warnings.
    pub fn attach(
        mut self,
        programs: &[PathBuf],
        files: &[Input],
        profile: &mut Profile,
        flat: &FlatRecords,
    ) -> Result<Vec<Error>> {
        let ignored = |fault| {
            Error::new(ErrorKind::Damaged, format!("{fault}, and are ignored"))
                .fix("pass --program to store them anew")
        };
        let mut warnings: Vec<Error> = self
            .faults
            .iter()
            .map(|(&rank, fault)| ignored(fault).in_file(&files[rank].path))
            .collect();
        for program in programs {
            let source = Source::open(program)?;
            let unfit = |fault: pgokit_shapes::Error| {
                Error::new(ErrorKind::WrongFormat, fault.to_string())
                    .fix("name the program that `pgokit instrument` built")
            };
            source.vouch(self.collection.add_program(source.bytes()).map_err(unfit))?;
        }
        if self.collection.is_empty() {
            return Ok(warnings);
        }
        let ran: foldhash::HashSet<(u64, u64)> = profile
            .records
            .iter()
            .filter(|record| record.ran())
            .map(|record| (record.name_hash(), record.hash))
            .chain(
                flat.rows
                    .iter()
                    .filter(|row| row.ran(&flat.counters))
                    .map(|row| (row.name_hash, row.hash)),
            )
            .collect();
        profile.trailer = self.collection.encode(|name, hash| ran.contains(&(name, hash)));
        if let Some(program) = programs.first().filter(|_| profile.trailer.is_empty()) {
            let error = Error::new(
                ErrorKind::Incompatible,
                "none of this program's functions ran in these profiles",
            );
            warnings.push(error.fix("name the program that wrote them").in_file(program));
        }
        Ok(warnings)
    }
}
