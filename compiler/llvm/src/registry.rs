//! The passes that a plugin offers, and where in the default pipelines they run.

use crate::{Analyses, Loop, LoopPass, Module, ModulePass, Preserved};
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A place in LLVM's default pipelines. The shim mirrors the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    /// Where LLVM's own PGO passes run: after early inlining, and never after a link.
    Profiling = 0,
    /// For function passes, once calls to the C library are simplified.
    AfterLibraryCalls = 1,
    /// After all other optimization, unless ThinLTO is still to come.
    Last = 2,
    /// For loop passes: after inlining into the loop, and before unrolling and vectorization.
    LateLoops = 3,
    /// In place of `Last` before ThinLTO, whose linker may not load the plugin. Needs LLVM 20.
    BeforeThinLink = 4,
}

/// A set of optimization levels. From the lowest bit: O0, O1, O2, O3, Os, Oz.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Levels(u8);

impl Levels {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(0b11_1111);
    pub const UNOPTIMIZED: Self = Self(0b00_0001);
    /// All but O0.
    pub const OPTIMIZED: Self = Self(0b11_1110);
    /// O2 and O3.
    pub const FOR_SPEED: Self = Self(0b00_1100);
}

/// What a pass works on. The shim mirrors the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Module = 0,
    Loop = 1,
}

/// Takes LLVM's pointer to the unit.
type Run = dyn for<'ir> Fn(*mut c_void, &Analyses<'ir>) -> Result<Preserved, String> + Send + Sync;

pub(crate) struct RegisteredPass {
    name: &'static str,
    unit: Unit,
    run: Box<Run>,
}

impl RegisteredPass {
    /// Runs the pass. A failure or a panic becomes an error of the compiler.
    ///
    /// # Safety
    /// The arguments are what the shim passed for this run: a live unit of the pass's kind, its
    /// module, and its `Analyses`.
    pub unsafe fn run(
        &self,
        unit: *mut c_void,
        module: *mut c_void,
        analyses: *mut c_void,
    ) -> Preserved {
        let analyses = Analyses::new(analyses);
        let outcome = catch_unwind(AssertUnwindSafe(|| (self.run)(unit, &analyses)));
        analyses.finish();
        let bug =
            |_| Err(format!("{} failed; this is a bug in pgokit, please report it", self.name));
        outcome.unwrap_or_else(bug).unwrap_or_else(|message| {
            Module::new(module.cast()).report_error(&format!("pgokit: {message}"));
            Preserved::Nothing
        })
    }
}

#[derive(Default)]
pub struct Registry {
    /// Has LLVM set its inliner up as it does when it knows of a profile.
    pub applies_profile: bool,
    passes: Vec<RegisteredPass>,
    schedule: Vec<(&'static str, Point, Levels)>,
}

/// A pass that can be given a place in the default pipelines.
pub struct Entry<'a> {
    registry: &'a mut Registry,
    name: &'static str,
}

impl Entry<'_> {
    /// Passes at one point run in the order of these calls.
    pub fn at(self, point: Point, levels: Levels) {
        self.registry.schedule.push((self.name, point, levels));
    }
}

impl Registry {
    /// Offers a module pass by its name.
    pub fn module<P: ModulePass>(&mut self, pass: P) -> Entry<'_> {
        self.add(
            P::NAME,
            Unit::Module,
            Box::new(move |unit, analyses| pass.run(Module::new(unit.cast()), analyses)),
        )
    }

    pub fn each_loop<P: LoopPass>(&mut self, pass: P) -> Entry<'_> {
        self.add(
            P::NAME,
            Unit::Loop,
            Box::new(move |unit, analyses| pass.run(Loop::new(unit), analyses)),
        )
    }

    fn add(&mut self, name: &'static str, unit: Unit, run: Box<Run>) -> Entry<'_> {
        self.passes.push(RegisteredPass { name, unit, run });
        self.named(name)
    }

    /// Refers to passes as `opt -passes=` does, LLVM's own included.
    pub fn named(&mut self, name: &'static str) -> Entry<'_> {
        Entry { registry: self, name }
    }

    pub(crate) fn find(&self, unit: u32, name: &[u8]) -> Option<&RegisteredPass> {
        self.passes.iter().find(|pass| pass.unit as u32 == unit && pass.name.as_bytes() == name)
    }

    /// The pipeline text for a point and a level, both by the shim's numbers.
    pub(crate) fn pipeline_at(&self, point: u32, level: u32) -> String {
        let wanted = self.schedule.iter().filter(|&&(_, at, Levels(levels))| {
            at as u32 == point && levels.checked_shr(level).is_some_and(|bits| bits & 1 == 1)
        });
        wanted.map(|&(name, ..)| name).collect::<Vec<_>>().join(",")
    }
}
