//! What the profile says of the extras that a recipe may have.

use pgokit_protocol::work::{self, Work};
use pgokit_system::files;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::Path;

/// A call of glibc's `malloc` or `free` takes about as long as this many IR instructions.
const INSTRUCTIONS_AN_ALLOCATION: f64 = 60.0;

/// Estimates, as percentages of training's work.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Prospects {
    pub allocator_percent: f64,
    /// Floating-point arithmetic, shifts by a variable, and bit counts.
    pub newer_cpus_percent: f64,
}

impl Prospects {
    /// From what the profile-use pass left in `folder`.
    pub(crate) fn gather(folder: &Path) -> Self {
        let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
        let ours = paths.filter(|path| path.extension().is_some_and(|it| it == work::FILE_ENDING));
        let listed = ours.filter_map(|path| files::recall::<Vec<Work>>(&path)).flatten();
        let functions: HashMap<u64, Work> = listed.map(|work| (work.name_hash, work)).collect();
        let sum = |part: fn(&Work) -> f64| functions.values().map(part).sum::<f64>();
        let allocating = sum(|work| work.allocations) * INSTRUCTIONS_AN_ALLOCATION;
        let all = (sum(|work| work.instructions) + allocating).max(1.0);
        let percent = |part: f64| (100.0 * part / all).round();
        Self {
            allocator_percent: percent(allocating),
            newer_cpus_percent: percent(sum(|work| work.for_newer_cpus)),
        }
    }
}
