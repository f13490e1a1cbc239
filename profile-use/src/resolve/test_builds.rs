//! Unit tests run a second copy of their crate, whose functions have other hashes in their names.
//! What they count there is meant for the crate itself.

use super::resolver::{Resolution, Resolver, as_matched};
use crate::identity::Candidates;
use crate::reader::ProfileReader;
use pgokit_counter_plan::{Plan, symbols};
use pgokit_llvm::Module;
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

    /// There are several of a generic function, and none of one that is itself in a test build.
    fn of_function(&self, plan: &Plan) -> &[Record] {
        let path = if self.0.is_empty() { None } else { path_of(&plan.name) };
        let copies = path.and_then(|path| self.0.get(&path)).map_or(&[][..], Vec::as_slice);
        if copies.iter().any(|copy| copy.name() == plan.name) { &[] } else { copies }
    }

    /// A function that only its tests ran is looked for among the copies, as if it had moved. For
    /// any other they are no candidates, and this returns true: their counts are to be added later.
    pub fn sort_out(&self, plan: &Plan, found: &mut Candidates) -> bool {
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
