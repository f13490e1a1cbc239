//! Keeps the project's folder out of the profile and out of the program.
//!
//! The profile name of a static function begins with the path of its source, as the compiler was given
//! it. So do the names and digests that our LTO derives from a module. CMake gives absolute paths.

use pgokit_llvm::{Analyses, Module, ModulePass, Preserved};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub struct MakeSourceNameRelative {
    pub project: PathBuf,
}

impl ModulePass for MakeSourceNameRelative {
    const NAME: &'static str = "pgokit-relative-source-name";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        let name = module.source_name();
        if let Ok(relative) = Path::new(OsStr::from_bytes(&name)).strip_prefix(&self.project) {
            module.set_source_name(relative.as_os_str().as_bytes());
        }
        Ok(Preserved::All)
    }
}
