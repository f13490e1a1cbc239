//! The samples of a run, added up by address.

use crate::program::Program;
use foldhash::HashMap;

/// An address as its program's symbols have it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place {
    pub program: usize,
    pub address: u64,
}

#[derive(Default)]
pub struct Recording {
    pub(crate) programs: Vec<Program>,
    /// The nanoseconds that the samples at each place stand for.
    pub(crate) times: HashMap<Place, f64>,
    /// The same by place and return address, for the samples whose caller is known.
    pub(crate) callers: HashMap<(Place, Place), f64>,
    /// These two include the samples outside all programs.
    pub(crate) samples: f64,
    pub(crate) nanoseconds: f64,
    /// Samples that the kernel had no room for.
    pub(crate) lost: u64,
}

impl Recording {
    /// Returns the program's index.
    pub fn add_program(&mut self, program: Program) -> usize {
        self.programs.push(program);
        self.programs.len() - 1
    }

    pub(crate) fn add(
        &mut self,
        at: Option<Place>,
        caller: Option<Place>,
        samples: f64,
        time: f64,
    ) {
        self.samples += samples;
        self.nanoseconds += time;
        let Some(at) = at else { return };
        *self.times.entry(at).or_default() += time;
        if let Some(caller) = caller {
            *self.callers.entry((at, caller)).or_default() += time;
        }
    }

    /// The nanoseconds that a sample stands for, as a mean.
    pub(crate) fn period(&self) -> f64 {
        self.nanoseconds / self.samples
    }

    /// Forgets the samples in other programs than those that `is_wanted`.
    pub fn retain(&mut self, is_wanted: impl Fn(&Program) -> bool) {
        let wanted = Vec::from_iter(self.programs.iter().map(is_wanted));
        self.times.retain(|at, _| wanted[at.program]);
    }

    /// Whether any sample fell into one of its programs.
    pub fn has_samples(&self) -> bool {
        !self.times.is_empty()
    }
}
