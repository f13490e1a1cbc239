//! Reads a backend's job, which lies beside the module's bitcode.

use pgokit_llvm::Module;
use pgokit_protocol::lto::{BackendJob, JOB_EXTENSION};
use pgokit_protocol::section;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

pub fn input_of(module: Module) -> PathBuf {
    OsString::from_vec(module.input_path()).into()
}

pub fn of(module: Module) -> Result<BackendJob, String> {
    let path = input_of(module).with_extension(JOB_EXTENSION);
    let jobs = section::decode(&read(&path)?).ok();
    jobs.and_then(|mut jobs| jobs.pop()).ok_or_else(|| format!("{} is damaged", path.display()))
}

pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}
