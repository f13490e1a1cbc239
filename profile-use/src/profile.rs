//! The indexed profile, checked for being of a kind that this pass can apply.

use crate::name_index::NameIndex;
use pgokit_counter_plan::{Round, symbols};
use pgokit_profdata::{IndexedProfile, Record, Summary};
use pgokit_protocol::options::Placement;
use pgokit_shapes::Store;
use std::path::Path;
use std::sync::OnceLock;

pub struct Profile {
    indexed: IndexedProfile,
    name_index: OnceLock<Result<NameIndex, String>>,
    is_sparse: OnceLock<bool>,
}

impl Profile {
    pub fn open(path: &Path) -> Result<Self, String> {
        let indexed = IndexedProfile::open(path).map_err(|error| error.to_string())?;
        let kind = indexed.kind();
        let unfit = if !kind.ir {
            "this is a front-end profile, made for -fprofile-instr-use or coverage"
        } else if kind.function_entry_only || kind.single_byte_coverage {
            "this profile tells only which code ran, not how often"
        } else {
            return Ok(Self { indexed, name_index: OnceLock::new(), is_sparse: OnceLock::new() });
        };
        Err(format!("{}: {unfit}; train again with `pgokit instrument`", path.display()))
    }

    pub fn indexed(&self) -> &IndexedProfile {
        &self.indexed
    }

    /// There is none for a round that training did not have.
    pub fn summary(&self, round: Round) -> Option<&Summary> {
        match round {
            Round::BeforeInlining => Some(self.indexed.summary()),
            Round::AfterInlining => self.indexed.context_sensitive_summary(),
        }
    }

    pub fn placement(&self) -> Placement {
        let kind = self.indexed.kind();
        Placement { count_entry: kind.entry_first, count_loop_entries: kind.loop_entries }
    }

    /// The command warns of shapes that cannot be read, once for the whole build.
    pub fn shapes(&self) -> Store<'_> {
        Store::open(self.indexed.trailer()).unwrap_or_default()
    }

    pub fn name_index(&self) -> Result<&NameIndex, String> {
        self.name_index.get_or_init(|| NameIndex::of(&self.indexed)).as_ref().map_err(Clone::clone)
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
    pub fn records_of(&self, name: &[u8], round: Round) -> Result<Vec<Record>, String> {
        let get = |name: &[u8]| self.indexed.get(name).map_err(|error| error.to_string());
        let mut records = get(name)?;
        if let (true, Some(other)) = (records.is_empty(), symbols::respelled(name)) {
            records = get(&other)?;
        }
        records.retain(|record| record.is_context_sensitive() == (round == Round::AfterInlining));
        Ok(records)
    }
}
