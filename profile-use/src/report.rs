//! Tells the build what became of the profile. The pass hardly prints itself, so that one summary
//! covers the whole build, cached objects included, and `-Werror` is never tripped.

use pgokit_counter_plan::Plan;
use pgokit_llvm::Module;
use pgokit_protocol::applied::{FOLDER_VARIABLE, ModuleReport};
use pgokit_protocol::section::{self, Record};
use pgokit_protocol::work::{self, Work};
use std::path::Path;

pub fn deliver(module: Module, report: &ModuleReport) -> Result<(), String> {
    let bytes = section::encode(report);
    module.append_unloaded(ModuleReport::SECTION, &bytes);
    leave_in_folder(module, "applied", &bytes)
}

/// Only a hint depends on this, so objects need not carry it.
pub fn deliver_work(module: Module, work: &[Work]) -> Result<(), String> {
    leave_in_folder(module, work::FILE_ENDING, &serde_json::to_vec(work).unwrap_or_default())
}

/// The one thing that is said at once, because the user asked the compiler to.
pub fn warn_of_missing(module: Module, plan: &Plan) {
    let (source, name) = (module.source_name(), plan.function.name());
    let (source, name) = (source.escape_ascii(), name.escape_ascii());
    eprintln!("warning: {source}: no profile data available for function {name}");
}

fn leave_in_folder(module: Module, ending: &str, bytes: &[u8]) -> Result<(), String> {
    let Some(folder) = std::env::var_os(FOLDER_VARIABLE) else { return Ok(()) };
    let name = pgokit_profdata::name_hash(&[&module.source_name(), bytes].concat());
    let path = Path::new(&folder).join(format!("{name:016x}-{}.{ending}", std::process::id()));
    match std::fs::write(&path, bytes) {
        // A compiler cache's server outlives the build whose environment it was started in.
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(format!("{}: {error}; make room there, or unset {FOLDER_VARIABLE}", path.display()))
        }
        _ => Ok(()),
    }
}
