//! Keeps the project's folder out of the profile and out of the program.
//!
//! The profile name of a static function begins with the path of its source, as the compiler was given
//! it. So do the names and digests that our LTO derives from a module. CMake gives absolute paths.

use pgokit_llvm::{Analyses, Module, ModulePass, Preserved};
use pgokit_protocol::AnyPath;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Runs `pass` once the module's source has its name within the project.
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
