//! A plugin's passes, and where each one runs. Each is attached to an *anchor*: one of LLVM's own
//! passes, given by its name in `opt -passes=`. Ours runs wherever, and as often as, the compiler
//! has scheduled the anchor.

use crate::analyses::Analyses;
use crate::handles::{Function, Loop, Module};
use crate::pass::{FunctionPass, LoopPass, ModulePass, Preserved};

type Outcome = Result<Preserved, String>;
type RunOnModule = dyn for<'ir> Fn(Module<'ir>, &Analyses<'ir>) -> Outcome + Send + Sync;
type RunOnFunction = dyn for<'ir> Fn(Function<'ir>, &Analyses<'ir>) -> Outcome + Send + Sync;
type RunOnLoop = dyn for<'ir> Fn(Loop<'ir>, &Analyses<'ir>) -> Outcome + Send + Sync;

pub struct Named<Run: ?Sized> {
    pub name: &'static str,
    pub run: Box<Run>,
}

pub type OnModule = Named<RunOnModule>;

pub enum Step {
    Ours(OnModule),
    /// One more run of the LLVM module pass of this name.
    Stock(&'static str),
}

/// What runs at an anchor that is a module pass.
#[derive(Default)]
pub struct Around {
    pub before: Vec<Step>,
    pub instead: Option<OnModule>,
    pub after: Vec<OnModule>,
}

/// What happens when the pipeline reaches an anchor.
pub enum Action {
    Around(Around),
    /// The anchor is a function pass. Our module passes run once, before it sees the first
    /// function.
    BeforeFunctions(Vec<OnModule>),
    BeforeFunction(Named<RunOnFunction>),
    BeforeLoop(Named<RunOnLoop>),
    /// The anchor itself runs, but with the parameters in the name that it was registered by.
    WithOurParameters,
}

/// Passes on the same side of one anchor run in the order in which they were added.
#[derive(Default)]
pub struct Registry {
    pub(super) anchors: Vec<(&'static str, Action)>,
}

fn on_module<P: ModulePass>(pass: P) -> OnModule {
    Named { name: P::NAME, run: Box::new(move |module, analyses| pass.run(module, analyses)) }
}

impl Registry {
    /// LLVM's module pass never runs, and this one does in its place.
    pub fn instead_of(&mut self, anchor: &'static str, pass: impl ModulePass) {
        let earlier = self.around(anchor).instead.replace(on_module(pass));
        assert!(earlier.is_none(), "two passes replace {anchor}");
    }

    /// Just before one of LLVM's module passes, or the pass that replaces it.
    pub fn before(&mut self, anchor: &'static str, pass: impl ModulePass) {
        self.around(anchor).before.push(Step::Ours(on_module(pass)));
    }

    /// Like [`Self::before`], for another of LLVM's own module passes.
    pub fn stock_pass_before(&mut self, anchor: &'static str, name: &'static str) {
        self.around(anchor).before.push(Step::Stock(name));
    }

    /// Just after one of LLVM's module passes, or the pass that replaces it.
    pub fn after(&mut self, anchor: &'static str, pass: impl ModulePass) {
        self.around(anchor).after.push(on_module(pass));
    }

    /// Makes every instance of an LLVM module pass run with the parameters in `anchor`, such as
    /// `ipsccp<func-spec>`.
    pub fn force_parameters(&mut self, anchor: &'static str) {
        self.anchors.push((anchor, Action::WithOurParameters));
    }

    /// Runs `pass` on each function, just before one of LLVM's function passes.
    pub fn before_function_pass<P: FunctionPass>(&mut self, anchor: &'static str, pass: P) {
        let run: Box<RunOnFunction> =
            Box::new(move |function, analyses| pass.run(function, analyses));
        self.anchors.push((anchor, Action::BeforeFunction(Named { name: P::NAME, run })));
    }

    /// Runs `pass` on each loop, just before one of LLVM's loop passes. That pass must not be one
    /// that preserves MemorySSA, since ours does not update it.
    pub fn before_loop_pass<P: LoopPass>(&mut self, anchor: &'static str, pass: P) {
        let run: Box<RunOnLoop> = Box::new(move |the_loop, analyses| pass.run(the_loop, analyses));
        self.anchors.push((anchor, Action::BeforeLoop(Named { name: P::NAME, run })));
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
        const ANCHOR: &str = "annotation-remarks";
        match self.anchors.iter_mut().find(|(name, _)| *name == ANCHOR) {
            Some((_, Action::BeforeFunctions(passes))) => passes.push(on_module(pass)),
            _ => self.anchors.push((ANCHOR, Action::BeforeFunctions(vec![on_module(pass)]))),
        }
    }

    fn around(&mut self, anchor: &'static str) -> &mut Around {
        if !self.anchors.iter().any(|(name, _)| *name == anchor) {
            self.anchors.push((anchor, Action::Around(Around::default())));
        }
        match self.anchors.iter_mut().find(|(name, _)| *name == anchor) {
            Some((_, Action::Around(around))) => around,
            _ => panic!("{anchor} is not a module pass"),
        }
    }

    /// The names in each [`Step::Stock`].
    pub(super) fn stock_passes(&self) -> Vec<&'static str> {
        let steps = self.anchors.iter().flat_map(|(_, action)| match action {
            Action::Around(around) => &around.before[..],
            _ => &[],
        });
        steps
            .filter_map(|step| if let Step::Stock(name) = step { Some(*name) } else { None })
            .collect()
    }
}
