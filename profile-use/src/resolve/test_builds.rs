//! Applies the counts from Rust unit tests to the crate that they test. `cargo test` compiles a
//! second copy of the crate, whose symbols have different hashes, so its records are matched by
//! demangled path.

use super::resolver::{Resolution, Resolver, as_matched};
use crate::identity::Candidates;
use crate::reader::ProfileReader;
use pgokit_counter_plan::Plan;
use pgokit_llvm::Module;
use pgokit_names::symbols;
use pgokit_profdata::{Record, name_hash};
use pgokit_shapes::{Store, test_build_key};
use std::collections::HashMap;

/// The functions that ran in the test build of one crate, by their paths.
#[derive(Default)]
pub struct TestCopies(HashMap<String, Vec<Record>>);

fn path_of(name: &[u8]) -> Option<String> {
    symbols::rust_path(symbols::split(name).1)
}

impl TestCopies {
    pub fn of(module: Module, profile: &ProfileReader, store: &Store) -> Result<Self, String> {
        let mut copies = Self::default();
        let tested = test_build_key(&module.source_name()).map(|key| store.module(key));
        for (name, shape) in tested.into_iter().flatten() {
            let records = profile.records_by_hash(name)?.into_iter();
            for record in records.filter(|record| record.hash == shape.cfg_hash) {
                if let Some(path) = path_of(record.name()) {
                    copies.0.entry(path).or_default().push(record);
                }
            }
        }
        Ok(copies)
    }

    /// The function's copies in the test build. A generic function may have several. A function
    /// that is itself part of a test build has none.
    fn of_function(&self, plan: &Plan) -> &[Record] {
        let path = if self.0.is_empty() { None } else { path_of(&plan.name) };
        let copies = path.and_then(|path| self.0.get(&path)).map_or(&[][..], Vec::as_slice);
        if copies.iter().any(|copy| copy.name() == plan.name) { &[] } else { copies }
    }

    /// Separates the test copies from the function's other candidates. If only its tests ran it,
    /// the copies become its candidates, as if it had moved. If it has counts of its own as well,
    /// this returns true, and the caller must add those of the copy later.
    pub fn separate(&self, plan: &Plan, found: &mut Candidates) -> bool {
        let copies = self.of_function(plan);
        if copies.is_empty() {
            return false;
        }
        found.records.retain(|record| copies.iter().all(|copy| copy.name() != record.name()));
        let has_own_counts = found.records.iter().any(Record::ran);
        if !has_own_counts {
            *found = Candidates { records: copies.to_vec(), is_same_name: false };
        }
        has_own_counts
    }
}

impl Resolver<'_, '_> {
    pub(super) fn add_test_copy(&mut self, index: usize, copies: &TestCopies) {
        let [copy] = copies.of_function(&self.plans[index]) else { return };
        if let Ok((Resolution::Ran(more), outcome)) = self.fit(index, copy)
            && let Resolution::Ran(own) = &mut self.resolutions[index]
        {
            *own = own.clone().plus(more);
            self.renamed.insert(copy.name_hash(), name_hash(&self.plans[index].name));
            self.report(copy, as_matched(outcome));
        }
    }
}
