//! Makes a module's source path relative to the project, so that neither the profile nor the binary
//! depends on where the project is checked out.
//!
//! The profile name of a static function begins with its source path as given on the command line,
//! and CMake gives absolute paths. The names and hashes that our LTO derives from a module depend
//! on that path too.

use pgokit_llvm::{Analyses, Module, ModulePass, Preserved};
use pgokit_protocol::AnyPath;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Strips `project` from the module's source path, and then runs `pass`.
pub struct WithRelativeName<Pass> {
    pub project: Option<AnyPath>,
    pub pass: Pass,
}

impl<Pass: ModulePass> ModulePass for WithRelativeName<Pass> {
    const NAME: &'static str = Pass::NAME;

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let name = module.source_name();
        let path = Path::new(OsStr::from_bytes(&name));
        if let Some(relative) = self.project.as_ref().and_then(|it| path.strip_prefix(it).ok()) {
            module.set_source_name(relative.as_os_str().as_bytes());
        }
        self.pass.run(module, analyses)
    }
}
