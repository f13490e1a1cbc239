//! Runs a pass on one IR file, through `opt`.

use crate::llvm::{self, PLUGIN_VERSIONS};
use crate::{Kit, Notify, Stage, files, kit, record};
use anyhow::{Context, Result, ensure};
use pgokit_protocol::applied::{self, ModuleReport};
use pgokit_protocol::section;
use pgokit_protocol::settings::Destination;
use pgokit_protocol::survey::{self, Survey};
use std::path::{Path, PathBuf};
use std::process::Command;

const BITCODE: &[u8] = b"BC\xc0\xde";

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
        let llvm = producer(&as_text(input, bytes, newest))
            .filter(|&major| usable(major).is_ok())
            .unwrap_or(newest);
        Ok(Self { program: usable(llvm)?, plugin: kit.plugin(llvm, notify)?, llvm })
    }

    /// `opt` with a stage's plugin, or the one without settings.
    fn command(&self, stage: Option<&Stage>, passes: &str) -> Result<Command> {
        let plugin = stage.map_or(Ok(self.plugin.clone()), |stage| {
            stage.adopt(&self.plugin, Destination::ByFlags, false)
        })?;
        let mut command = Command::new(&self.program);
        command
            .arg(crate::wrap::joined("-load-pass-plugin=", plugin))
            .arg(format!("-passes={passes}"));
        Ok(command)
    }

    /// What `pgokit explain` needs to know of an IR file.
    pub fn survey(&self, input: &Path) -> Result<Vec<Survey>> {
        let file = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
        let mut command = self.command(None, "pgokit-describe")?;
        self.run(command.env(survey::FILE_VARIABLE, file.path()).arg("-disable-output"), input)?;
        Ok(section::decode(&files::read(file.path())?)?)
    }

    fn run(&self, command: &mut Command, input: &Path) -> Result<()> {
        let mend = || {
            format!(
                "cannot process {}; it must be LLVM IR of version {} or older",
                input.display(),
                self.llvm
            )
        };
        kit::run(command.arg("--").arg(input)).with_context(mend)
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
        self.run(command.env(applied::FOLDER_VARIABLE, &reports).arg("-o").arg(&result), input)?;
        files::deliver(output, &files::read(&result)?)?;
        Ok(record::reports_in_folder(&reports))
    }
}

/// IR as text, in which to look for a name. It is empty for bitcode that LLVM `reader` cannot read.
pub(crate) fn as_text(input: &Path, bytes: Vec<u8>, reader: u32) -> Vec<u8> {
    let disassembled = || {
        Command::new(llvm::tool("llvm-dis", reader).ok()?)
            .args(["-o", "-", "--"])
            .arg(input)
            .output()
            .ok()
    };
    if bytes.starts_with(BITCODE) {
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
    bytes.starts_with(BITCODE) || path.extension().is_some_and(|ending| ending == "ll")
}
