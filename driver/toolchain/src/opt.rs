//! Runs a pass on one IR file, through `opt`.

use crate::cache::Cache;
use crate::llvm::{self, TESTED_VERSIONS};
use crate::stage;
use anyhow::{Context, Result, ensure};
use pgokit_objfile::contents::is_bitcode;
use pgokit_plan::Stage;
use pgokit_protocol::explain_data::{self, ExplainData};
use pgokit_protocol::settings::PLUGIN_FILE;
use pgokit_protocol::{build_log, section};
use pgokit_system::files;
use pgokit_system::process::{self, joined};
use std::path::{Path, PathBuf};
use std::process::Command;

/// `opt` of one LLVM version.
pub struct Opt {
    program: PathBuf,
    cache: Cache,
    pub llvm: u32,
}

impl Opt {
    /// The version that made `input` if that is at hand, so that its compiler can read the result.
    /// Otherwise the newest, which reads what older ones wrote.
    pub fn for_file(cache: &Cache, input: &Path) -> Result<Self> {
        let bytes = std::fs::read(input)
            .with_context(|| format!("cannot read {}; name a .ll or .bc file", input.display()))?;
        ensure!(
            !bytes.is_empty(),
            "{} is empty; make IR with `clang -S -emit-llvm`",
            input.display()
        );
        let own = producer(&as_text(input, bytes)).filter(|major| major >= TESTED_VERSIONS.start());
        let own = own.and_then(|major| Some((llvm::tool("opt", major).ok()?, major)));
        let (program, llvm) = own.map_or_else(|| llvm::newest_tool("opt"), Ok)?;
        Ok(Self { program, cache: cache.clone(), llvm })
    }

    /// `passes` are LLVM's names for the places that ours take.
    fn command(&self, plugin_folder: &Path, passes: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.arg(joined("-load-pass-plugin=", plugin_folder.join(PLUGIN_FILE)));
        command.arg(format!("-passes={passes}"));
        command
    }

    /// What `pgokit explain` needs to know of an IR file.
    pub fn explain_data(&self, input: &Path) -> Result<Vec<ExplainData>> {
        let file = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
        let mut command = self.command(&self.cache.plugin_folder()?, "no-op-module");
        self.run(
            command.env(explain_data::FILE_VARIABLE, file.path()).arg("-disable-output"),
            input,
        )?;
        Ok(section::decode(&files::read(file.path())?)?)
    }

    fn run(&self, command: &mut Command, input: &Path) -> Result<()> {
        let fix = || {
            format!(
                "cannot process {}; it must be LLVM IR of version {} or older",
                input.display(),
                self.llvm
            )
        };
        process::run(command.arg("--").arg(input)).map(drop).with_context(fix)
    }

    /// Writes bitcode if `output` ends in `.bc`, and otherwise text. `-` is standard output. The pass
    /// appends its report to the build `log`.
    pub fn transform(&self, stage: &Stage, input: &Path, output: &Path, log: &Path) -> Result<()> {
        let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
        let result = scratch.path().join("result");
        let settings = stage.settings.as_ref().context("a plain stage has no pass to run")?;
        let passes = if stage.instruments() {
            "pgo-instr-gen,function(annotation-remarks)"
        } else {
            "pgo-instr-use"
        };
        let mut command =
            self.command(&stage::plugin_folder(&self.cache, stage, settings)?, passes);
        command.args(output.extension().is_none_or(|end| end != "bc").then_some("-S"));
        self.run(command.env(build_log::VARIABLE, log).arg("-o").arg(&result), input)?;
        files::deliver(output, &files::read(&result)?)
    }
}

/// IR as text, in which to look for a name. It is empty for bitcode that no `llvm-dis` here can read.
pub(crate) fn as_text(input: &Path, bytes: Vec<u8>) -> Vec<u8> {
    let disassembled = || {
        Command::new(llvm::newest_tool("llvm-dis").ok()?.0)
            .args(["-o", "-", "--"])
            .arg(input)
            .output()
            .ok()
    };
    if is_bitcode(&bytes) {
        disassembled().map(|output| output.stdout).unwrap_or_default()
    } else {
        bytes
    }
}

/// The LLVM version of the clang that a module names as its maker.
fn producer(text: &[u8]) -> Option<u32> {
    const LABEL: &str = "clang version ";
    let start = memchr::memmem::rfind(text, LABEL.as_bytes())?;
    llvm::version_after(&String::from_utf8_lossy(&text[start..text.len().min(start + 40)]), LABEL)
}

/// Whether a file is bitcode, or is named as textual IR.
pub fn is_ir(path: &Path, bytes: &[u8]) -> bool {
    is_bitcode(bytes) || path.extension().is_some_and(|ending| ending == "ll")
}
