//! Stores the shapes of the functions that ran in the merged profile's trailer. A shape describes a
//! function's CFG, so that its counts can be matched to the code after an edit.

use crate::error::{Error, ErrorKind, Result};
use crate::flat::FlatRecords;
use crate::inputs::Input;
use crate::profile::Profile;
use crate::source::Source;
use pgokit_shapes::Collection;
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Default)]
pub(super) struct StoredShapes {
    collection: Collection,
    /// The errors from reading inputs' shapes, by the rank of the input.
    errors: BTreeMap<usize, pgokit_shapes::Error>,
}

impl StoredShapes {
    pub fn add(&mut self, rank: usize, trailer: &[u8]) {
        self.errors.extend(self.collection.add_trailer(trailer).err().map(|cause| (rank, cause)));
    }

    pub fn join(&mut self, other: Self) {
        self.collection.join(other.collection);
        self.errors.extend(other.errors);
    }

    /// Makes the profile's trailer, and returns warnings.
    pub fn attach(
        mut self,
        programs: &[PathBuf],
        files: &[Input],
        profile: &mut Profile,
        flat: &FlatRecords,
    ) -> Result<Vec<Error>> {
        let ignored = |(&rank, cause): (&usize, _)| {
            let error = Error::new(ErrorKind::Damaged, format!("{cause}, and are ignored"));
            error.fix("pass --program to store them again").in_file(&files[rank].path)
        };
        let mut warnings: Vec<Error> = self.errors.iter().map(ignored).collect();
        for program in programs {
            let source = Source::open(program)?;
            let wrong_format = |cause: pgokit_shapes::Error| {
                Error::new(ErrorKind::WrongFormat, cause.to_string())
                    .fix("name the program that `pgokit instrument` built")
            };
            source.checked(self.collection.add_program(source.bytes()).map_err(wrong_format))?;
        }
        if self.collection.is_empty() {
            return Ok(warnings);
        }
        let records = profile.records.iter().filter(|record| record.ran());
        let rows = flat.rows.iter().filter(|row| row.ran(&flat.counters));
        let ran: foldhash::HashSet<(u64, u64)> = records
            .map(|record| (record.name_hash(), record.hash))
            .chain(rows.map(|row| (row.name_hash, row.hash)))
            .collect();
        profile.trailer = self.collection.encode(|name, hash| ran.contains(&(name, hash)));
        if profile.trailer.is_empty()
            && let Some(program) = programs.first()
        {
            let cause = "none of this program's functions ran in these profiles";
            let error = Error::new(ErrorKind::Incompatible, cause);
            warnings.push(error.fix("name the program that wrote them").in_file(program));
        }
        Ok(warnings)
    }
}
