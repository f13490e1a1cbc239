//! Runs a pass on one IR file, through `opt`.

use crate::llvm::{self, PLUGIN_VERSIONS};
use crate::{Kit, Notify, Stage, files, kit, record};
use anyhow::{Context, Result, ensure};
use pgokit_exchange::applied::{self, ModuleReport};
use pgokit_exchange::settings::Destination;
use std::path::{Path, PathBuf};
use std::process::Command;

/// `opt` and the plugin, of one LLVM version.
pub struct Opt {
    program: PathBuf,
    plugin: PathBuf,
    pub llvm: u32,
}

impl Opt {
    /// The version that made `input` if that is at hand, so that its compiler can read the result.
    /// Otherwise the newest, which reads what older ones wrote.
    pub fn for_file(kit: &Kit, input: &Path, notify: Notify) -> Result<Self> {
        let bytes = std::fs::read(input)
            .with_context(|| format!("cannot read {}; name a .ll or .bc file", input.display()))?;
        ensure!(
            !bytes.is_empty(),
            "{} is empty; make IR with `clang -S -emit-llvm`",
            input.display()
        );
        let usable = |major| kit.check_plugin(major).and_then(|()| llvm::tool("opt", major));
        let newest = PLUGIN_VERSIONS
            .rev()
            .find(|&major| usable(major).is_ok())
            .unwrap_or(*PLUGIN_VERSIONS.end());
        usable(newest)?;
        let llvm = producer(input, &bytes, newest)
            .filter(|&major| usable(major).is_ok())
            .unwrap_or(newest);
        Ok(Self { program: usable(llvm)?, plugin: kit.plugin(llvm, notify)?, llvm })
    }

    /// `opt` with a stage's plugin, or the one without settings.
    pub fn command(&self, stage: Option<&Stage>, passes: &str) -> Result<Command> {
        let plugin = stage.map_or(Ok(self.plugin.clone()), |stage| {
            stage.adopt(&self.plugin, Destination::ByFlags)
        })?;
        let mut command = Command::new(&self.program);
        command
            .arg(crate::wrap::joined("-load-pass-plugin=", plugin))
            .arg(format!("-passes={passes}"));
        Ok(command)
    }

    /// Writes bitcode if `output` ends in `.bc`, and otherwise text. `-` is standard output.
    pub fn transform(
        &self,
        stage: &Stage,
        input: &Path,
        output: &Path,
    ) -> Result<Vec<ModuleReport>> {
        let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
        let (result, reports) = (scratch.path().join("result"), scratch.path().join("reports"));
        files::create_folder(&reports)?;
        let mut command = self.command(
            Some(stage),
            if stage.instruments() { "pgokit-instrument" } else { "pgokit-profile-use" },
        )?;
        command.args(output.extension().is_none_or(|end| end != "bc").then_some("-S"));
        command.env(applied::FOLDER_VARIABLE, &reports).arg("-o").arg(&result).arg("--").arg(input);
        kit::run(&mut command).with_context(|| {
            format!(
                "cannot process {}; it must be LLVM IR of version {} or older",
                input.display(),
                self.llvm
            )
        })?;
        files::deliver(output, &files::read(&result)?)?;
        Ok(record::reports_in_folder(&reports))
    }
}

/// The LLVM version of the clang that a module names as its maker.
fn producer(input: &Path, bytes: &[u8], reader: u32) -> Option<u32> {
    let disassembled;
    let mut text = bytes;
    if bytes.starts_with(b"BC\xc0\xde") {
        disassembled = Command::new(llvm::tool("llvm-dis", reader).ok()?)
            .args(["-o", "-", "--"])
            .arg(input)
            .output()
            .ok()?
            .stdout;
        text = &disassembled;
    }
    const LABEL: &str = "clang version ";
    let start = memchr::memmem::rfind(text, LABEL.as_bytes())?;
    llvm::version_after(&String::from_utf8_lossy(&text[start..text.len().min(start + 40)]), LABEL)
}
