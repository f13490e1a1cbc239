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
    llvm: u32,
}

impl Opt {
    /// Chooses the LLVM version that produced `input` if that is installed, so that the same
    /// compiler can read the result. Otherwise chooses the newest, which reads the IR of older
    /// ones.
    pub fn for_file(cache: &Cache, input: &Path) -> Result<Self> {
        let path = input.display();
        let bytes = std::fs::read(input)
            .with_context(|| format!("cannot read {path}; name a .ll or .bc file"))?;
        ensure!(!bytes.is_empty(), "{path} is empty; make IR with `clang -S -emit-llvm`");
        let own = producer(&as_text(input, bytes)).filter(|major| major >= TESTED_VERSIONS.start());
        let own = own.and_then(|major| Some((llvm::tool("opt", major).ok()?, major)));
        let (program, llvm) = own.map_or_else(|| llvm::newest_tool("opt"), Ok)?;
        Ok(Self { program, cache: cache.clone(), llvm })
    }

    /// `passes` is a pipeline of LLVM's passes. The plugin substitutes ours for them.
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
        command.env(explain_data::FILE_VARIABLE, file.path()).arg("-disable-output");
        self.run(&mut command, input)?;
        Ok(section::decode(&files::read(file.path())?)?)
    }

    fn run(&self, command: &mut Command, input: &Path) -> Result<()> {
        let (path, llvm) = (input.display(), self.llvm);
        let fix =
            || format!("cannot process {path}; it must be LLVM IR of version {llvm} or older");
        process::run(command.arg("--").arg(input)).map(drop).with_context(fix)
    }

    /// Writes bitcode if `output` ends in `.bc`, and otherwise text. `-` is standard output. The
    /// pass appends its report to the build `log`.
    pub fn transform(&self, stage: &Stage, input: &Path, output: &Path, log: &Path) -> Result<()> {
        let scratch = files::temp_dir()?;
        let result = scratch.path().join("result");
        let settings = stage.settings.as_ref().context("a plain stage has no pass to run")?;
        let passes = match stage.instruments() {
            true => "pgo-instr-gen,function(annotation-remarks)",
            false => "pgo-instr-use",
        };
        let mut command =
            self.command(&stage::plugin_folder(&self.cache, stage, settings)?, passes);
        command.args(output.extension().is_none_or(|end| end != "bc").then_some("-S"));
        self.run(command.env(build_log::VARIABLE, log).arg("-o").arg(&result), input)?;
        files::write_output(output, &files::read(&result)?)
    }
}

/// The IR as text, for searching. Empty for bitcode that no installed `llvm-dis` can read.
pub(crate) fn as_text(input: &Path, bytes: Vec<u8>) -> Vec<u8> {
    if !is_bitcode(&bytes) {
        return bytes;
    }
    let Ok((llvm_dis, _)) = llvm::newest_tool("llvm-dis") else { return Vec::new() };
    let output = Command::new(llvm_dis).args(["-o", "-", "--"]).arg(input).output();
    output.map(|output| output.stdout).unwrap_or_default()
}

/// The major version of the clang that produced a module, from its identification string.
fn producer(text: &[u8]) -> Option<u32> {
    const LABEL: &str = "clang version ";
    let start = memchr::memmem::rfind(text, LABEL.as_bytes())?;
    llvm::version_after(&String::from_utf8_lossy(&text[start..text.len().min(start + 40)]), LABEL)
}

/// Whether a file is bitcode, or is named as textual IR.
pub fn is_ir(path: &Path, bytes: &[u8]) -> bool {
    is_bitcode(bytes) || path.extension().is_some_and(|ending| ending == "ll")
}
