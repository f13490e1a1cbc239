//! Code for a target without our runtime gets the compiler's own passes, where those can work.

use super::call::Call;
use crate::compiler::{Compiler, Role};
use crate::passes::Passes;
use anyhow::Result;
use pgokit_system::process::joined;
use pgokit_system::{files, process};
use std::path::Path;
use std::process::Command;

/// Code for none of these, such as a GPU kernel, runs where no profile can be written.
const SYSTEMS: &[&str] =
    &["linux", "windows", "mingw", "apple", "bsd", "solaris", "illumos", "fuchsia"];

/// Says which way the call takes. If not that of the compiler's passes, it is to be left as it is.
pub fn falls_back(call: &Call, compiler: Option<&Compiler>, triple: &str) -> Result<bool> {
    let stage = &call.brief.stage;
    if stage.settings.is_none() {
        return Ok(false);
    }
    let obstacle = match compiler.filter(|_| SYSTEMS.iter().any(|system| triple.contains(system))) {
        None => "",
        Some(_) if stage.passes == Passes::Own => {
            ", since pgokit's passes do not serve it and --passes is own"
        }
        Some(compiler) if stage.counts() && !has_own_runtime(call, compiler, triple)? => {
            ", since neither pgokit nor the compiler has a profile runtime for it; install the compiler's"
        }
        Some(compiler) => {
            let name = compiler.name();
            call.remark(&format!(
                "using {name}'s own passes for {triple}, a target that pgokit's do not serve"
            ));
            return Ok(true);
        }
    };
    call.remark(&format!("code for the target {triple} was left as it is{obstacle}"));
    Ok(false)
}

/// The compiler is asked once in a build.
fn has_own_runtime(call: &Call, compiler: &Compiler, triple: &str) -> Result<bool> {
    let note = call.brief.folder.join(files::digest([&compiler.identity(), triple]));
    if let Some(known) = files::recall(&note) {
        return Ok(known);
    }
    let mut command = Command::new(&*compiler.path);
    command.arg(joined("--target=", triple));
    let is_there = match compiler.role {
        Role::Rustc => has_profiler_builtins(&mut command),
        _ => has_compiler_rt(&mut command),
    };
    files::store(&note, &is_there).map(|()| is_there)
}

fn has_profiler_builtins(rustc: &mut Command) -> bool {
    let Ok(output) = process::run(rustc.arg("--print=target-libdir")) else { return false };
    let libraries = std::fs::read_dir(String::from_utf8_lossy(&output.stdout).trim_end());
    let mut libraries = libraries.into_iter().flatten().flatten();
    libraries.any(|it| files::file_name(&it.path()).starts_with("libprofiler_builtins"))
}

/// `-###` prints the link's arguments in quotes.
fn has_compiler_rt(clang: &mut Command) -> bool {
    let Ok(output) = process::run(clang.args(["-###", "-fprofile-generate", "-xc", "/dev/null"]))
    else {
        return false;
    };
    let is_runtime = |word: &str| word.contains("clang_rt.profile") && Path::new(word).exists();
    String::from_utf8_lossy(&output.stderr).split('"').any(is_runtime)
}
