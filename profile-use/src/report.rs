//! Reports to the driver how the profile was applied. The pass prints almost nothing itself, so
//! that one summary covers the whole build, cached objects included, and no warning trips
//! `-Werror`.

use pgokit_counter_plan::Plan;
use pgokit_llvm::Module;
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::build_log::{self, Event};
use pgokit_protocol::section::{self, Payload};

/// The object keeps the report too, for later builds that get it from a compiler cache. For other
/// targets the wrapper keeps it instead.
pub fn deliver(module: Module, report: &ModuleReport) -> Result<(), String> {
    let bytes = section::encode(report);
    if report.other_target.is_none() {
        module.append_unloaded(ModuleReport::SECTION, &bytes);
    }
    let Some(log) = std::env::var_os(build_log::VARIABLE) else { return Ok(()) };
    match build_log::append(log.as_ref(), &Event::Applied(bytes)) {
        // A compiler cache's server outlives the build whose environment it was started in.
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(format!("{}: {error}; free some space on that file system", log.display()))
        }
        _ => Ok(()),
    }
}

/// The only warning that the pass prints itself, since the user asked for it with
/// `-pgo-warn-missing-function`.
pub fn warn_of_missing(module: Module, plan: &Plan) {
    let (source, name) = (module.source_name(), plan.function.name());
    let (source, name) = (source.escape_ascii(), name.escape_ascii());
    eprintln!("warning: {source}: no profile data available for function {name}");
}
