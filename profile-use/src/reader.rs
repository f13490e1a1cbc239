//! Looks up the records of an indexed profile.

use pgokit_counter_plan::PgoVariant;
use pgokit_names::NameIndex;
use pgokit_names::symbols;
use pgokit_profdata::{IndexedProfile, Record, Summary};
use pgokit_protocol::options::Placement;
use pgokit_shapes::Store;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// A profile that is opened at its first use, once for all passes and modules of one compiler run.
#[derive(Clone)]
pub struct SharedProfile(Arc<(PathBuf, OnceLock<Result<ProfileReader, String>>)>);

impl SharedProfile {
    pub fn at(path: &Path) -> Self {
        Self(Arc::new((path.to_owned(), OnceLock::new())))
    }

    pub(crate) fn get(&self) -> Result<&ProfileReader, String> {
        let (path, reader) = &*self.0;
        reader.get_or_init(|| ProfileReader::open(path)).as_ref().map_err(Clone::clone)
    }
}

pub struct ProfileReader {
    indexed: IndexedProfile,
    name_index: OnceLock<Result<NameIndex, String>>,
    is_sparse: OnceLock<bool>,
}

impl ProfileReader {
    fn open(path: &Path) -> Result<Self, String> {
        let indexed = IndexedProfile::open_for_pgo(path).map_err(|error| error.to_string())?;
        Ok(Self { indexed, name_index: OnceLock::new(), is_sparse: OnceLock::new() })
    }

    pub fn indexed(&self) -> &IndexedProfile {
        &self.indexed
    }

    /// `None` if the profile has no counts of that variant.
    pub fn summary(&self, variant: PgoVariant) -> Option<&Summary> {
        match variant {
            PgoVariant::Regular => Some(self.indexed.summary()),
            PgoVariant::ContextSensitive => self.indexed.context_sensitive_summary(),
        }
    }

    pub fn placement(&self) -> Placement {
        let kind = self.indexed.kind();
        Placement { count_entry: kind.entry_first, count_loop_entries: kind.loop_entries }
    }

    /// Unreadable shapes count as none. The driver warns about them, once for the whole build.
    pub fn shapes(&self) -> Store<'_> {
        Store::open(self.indexed.trailer()).unwrap_or_default()
    }

    pub fn name_index(&self) -> Result<&NameIndex, String> {
        let build = || {
            let names = self.indexed.names().collect::<Result<Vec<_>, _>>();
            names.map(NameIndex::of).map_err(|error| error.to_string())
        };
        self.name_index.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    /// Whether functions that never ran may have been left out.
    pub fn is_sparse(&self) -> bool {
        *self.is_sparse.get_or_init(|| self.indexed.records().flatten().all(|record| record.ran()))
    }

    pub fn records_by_hash(&self, name_hash: u64) -> Result<Vec<Record>, String> {
        let mut records =
            self.indexed.get_by_name_hash(name_hash).map_err(|error| error.to_string())?;
        records.retain(|record| !record.is_context_sensitive());
        Ok(records)
    }

    /// The records of this name, as any version of LLVM spells it.
    pub fn records_of(&self, name: &[u8], variant: PgoVariant) -> Result<Vec<Record>, String> {
        let get = |name: &[u8]| self.indexed.get(name).map_err(|error| error.to_string());
        let mut records = get(name)?;
        if records.is_empty()
            && let Some(other) = symbols::with_other_separator(name)
        {
            records = get(&other)?;
        }
        records.retain(|record| {
            record.is_context_sensitive() == (variant == PgoVariant::ContextSensitive)
        });
        Ok(records)
    }
}
