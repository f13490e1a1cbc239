//! A plugin's passes, and where each runs. A place is one of LLVM's own passes, by its name in
//! `opt -passes=`: ours runs wherever, and as often as, the compiler has scheduled that one.

use crate::analyses::Analyses;
use crate::handles::{Loop, Module};
use crate::pass::{LoopPass, ModulePass, Preserved};

type Outcome = Result<Preserved, String>;
type RunOnModule = dyn for<'ir> Fn(Module<'ir>, &Analyses<'ir>) -> Outcome + Send + Sync;
type RunOnLoop = dyn for<'ir> Fn(Loop<'ir>, &Analyses<'ir>) -> Outcome + Send + Sync;

pub struct Named<Run: ?Sized> {
    pub name: &'static str,
    pub run: Box<Run>,
}

pub type OnModule = Named<RunOnModule>;

/// What happens when the compiler comes to one of its passes.
pub enum Action {
    Instead(OnModule),
    Before(Vec<OnModule>),
    After(OnModule),
    /// LLVM's pass takes one function at a time. Ours run once, before the first.
    BeforeFunctions(Vec<OnModule>),
    BeforeLoop(Named<RunOnLoop>),
    /// LLVM's own pass runs, with the parameters in the place's name.
    WithOurParameters,
}

/// A place takes one pass, or several that all go before it. They run in the order of their adding.
#[derive(Default)]
pub struct Registry {
    pub(super) places: Vec<(&'static str, Action)>,
}

fn on_module<P: ModulePass>(pass: P) -> OnModule {
    Named { name: P::NAME, run: Box::new(move |module, analyses| pass.run(module, analyses)) }
}

impl Registry {
    /// LLVM's module pass never runs, and this one does in its place.
    pub fn instead_of(&mut self, theirs: &'static str, pass: impl ModulePass) {
        self.places.push((theirs, Action::Instead(on_module(pass))));
    }

    /// Just before one of LLVM's module passes.
    pub fn before(&mut self, theirs: &'static str, pass: impl ModulePass) {
        self.line_up(theirs, on_module(pass), Action::Before);
    }

    /// Just after one of LLVM's module passes.
    pub fn after(&mut self, theirs: &'static str, pass: impl ModulePass) {
        self.places.push((theirs, Action::After(on_module(pass))));
    }

    /// One of LLVM's module passes always runs with the parameters that are given here.
    pub fn always_as(&mut self, theirs: &'static str) {
        self.places.push((theirs, Action::WithOurParameters));
    }

    /// On each loop, just before one of LLVM's loop passes, which must be one that keeps no memory SSA.
    pub fn before_loop_pass<P: LoopPass>(&mut self, theirs: &'static str, pass: P) {
        let run: Box<RunOnLoop> = Box::new(move |the_loop, analyses| pass.run(the_loop, analyses));
        self.places.push((theirs, Action::BeforeLoop(Named { name: P::NAME, run })));
    }

    /// After inlining, and before vectorization and context-sensitive PGO. Under ThinLTO that is in
    /// the backend.
    pub fn after_inlining(&mut self, pass: impl ModulePass) {
        self.before("elim-avail-extern", pass);
    }

    /// After all optimization, at every level, and both before and after a link. It does not run
    /// on a module that defines no function.
    pub fn at_end(&mut self, pass: impl ModulePass) {
        // The one pass that ends every default pipeline.
        self.line_up("annotation-remarks", on_module(pass), Action::BeforeFunctions);
    }

    fn line_up(&mut self, theirs: &'static str, pass: OnModule, new: fn(Vec<OnModule>) -> Action) {
        match self.places.iter_mut().find(|(name, _)| *name == theirs) {
            Some((_, Action::Before(line) | Action::BeforeFunctions(line))) => line.push(pass),
            _ => self.places.push((theirs, new(vec![pass]))),
        }
    }
}
