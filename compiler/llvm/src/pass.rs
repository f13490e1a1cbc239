//! The traits that passes implement.

use crate::analyses::Analyses;
use crate::handles::{Function, Loop, Module};

/// Which of LLVM's analyses still hold after a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preserved {
    All,
    Nothing,
}

/// A pass over a whole module. rustc runs one instance on many modules at once.
pub trait ModulePass: Send + Sync + 'static {
    /// The name in errors and in the compiler's log of passes.
    const NAME: &'static str;

    /// An error ends the compilation with that message.
    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String>;
}

/// A pass over each function. It may change only that function, and has no profile summary.
pub trait FunctionPass: Send + Sync + 'static {
    const NAME: &'static str;

    fn run<'ir>(
        &self,
        function: Function<'ir>,
        analyses: &Analyses<'ir>,
    ) -> Result<Preserved, String>;
}

/// A pass over each loop, inner ones first. It may add and remove instructions, but no blocks or
/// edges.
pub trait LoopPass: Send + Sync + 'static {
    const NAME: &'static str;

    fn run<'ir>(&self, the_loop: Loop<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String>;
}
