//! BOLT, which lays a linked program out anew by counts from a copy that it has instrumented.

use crate::llvm::{self, SUGGESTED_VERSION, TESTED_VERSIONS};
use anyhow::{Context, Result, ensure};
use object::Object;
use pgokit_system::files;
use pgokit_system::process::{joined, run};
use std::path::{Path, PathBuf};
use std::process::Command;

/// No folding of identical functions, which would change what their addresses compare as.
const LAYOUT: &[&str] = &[
    "-reorder-blocks=ext-tsp",
    "-reorder-functions=cdsort",
    "-split-functions",
    "-split-all-cold",
    "-split-eh",
    "-no-huge-pages",
];

pub struct Bolt {
    program: PathBuf,
}

impl Bolt {
    /// Of any version, since it reads machine code.
    pub fn find() -> Result<Self> {
        let versioned = TESTED_VERSIONS.rev().map(|major| format!("llvm-bolt-{major}"));
        let found = versioned.chain(["llvm-bolt".to_owned()]).find_map(files::which);
        let missing = || format!("BOLT was not found; {}", llvm::install(&Self::packages()));
        // It looks for its runtime beside the path that it is called by.
        Ok(Self { program: found.with_context(missing)?.canonicalize()? })
    }

    pub(crate) fn packages() -> [String; 1] {
        [format!("bolt-{SUGGESTED_VERSION}")]
    }

    /// Each process of the result leaves a file in the folder `counts` when it exits.
    pub fn instrument(&self, original: &Path, output: &Path, counts: &Path) -> Result<()> {
        ensure!(
            has_section(original, ".symtab") && has_section(original, ".rela.text"),
            "it is stripped; have the build keep its symbols, and use llvm-strip afterwards"
        );
        let mut command = self.command(original, output);
        command.args(["-instrument", "-instrumentation-file-append-pid"]);
        run(command.arg(joined("-instrumentation-file=", counts.join("process")))).map(drop)
    }

    pub fn lay_out(&self, original: &Path, output: &Path, counts: &Path) -> Result<()> {
        let has_run = std::fs::read_dir(counts)?.next().is_some();
        ensure!(has_run, "training did not run it, or did not let it exit by itself");
        let merged = counts.with_extension("fdata");
        let merger = self.program.with_file_name("merge-fdata");
        run(Command::new(merger).arg(counts).arg("-o").arg(&merged))?;
        let mut command = self.command(original, output);
        command.args(has_section(original, ".debug_info").then_some("-update-debug-sections"));
        run(command.args(LAYOUT).arg(joined("-data=", merged))).map(drop)
    }

    fn command(&self, input: &Path, output: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.arg(input).arg("-o").arg(output);
        command
    }
}

fn has_section(program: &Path, name: &str) -> bool {
    std::fs::read(program).is_ok_and(|bytes| {
        object::File::parse(&*bytes).is_ok_and(|elf| elf.section_by_name(name).is_some())
    })
}
