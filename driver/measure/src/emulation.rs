//! Detects commands that run under an emulator. Their times say nothing about real hardware, so
//! they are never measured.

use crate::footprint::Footprint;
use crate::side::Side;
use std::fmt;
use std::path::Path;

/// The `qemu-*` executables that are not emulators.
const QEMU_TOOLS: &[&str] =
    &["img", "io", "nbd", "ga", "edid", "keymap", "pr-helper", "storage-daemon"];
const OTHER_EMULATORS: &[&str] = &["box64", "FEX", "FEXInterpreter", "FEXLoader", "rosetta"];

/// The error of a comparison that was not measured because it runs under an emulator.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Emulated {
    pub emulator: String,
    /// Whether the two sides printed the same output in their one run.
    pub same_output: bool,
}

impl std::error::Error for Emulated {}

impl fmt::Display for Emulated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let emulator = self.emulator.escape_debug();
        write!(
            f,
            "time under the emulator {emulator} says nothing of a real machine's; measure on one"
        )
    }
}

fn emulator_name(program: &Path) -> Option<&str> {
    let name = program.file_name()?.to_str()?;
    let is_qemu = name.strip_prefix("qemu-").is_some_and(|rest| !QEMU_TOOLS.contains(&rest));
    (is_qemu || OTHER_EMULATORS.contains(&name)).then_some(name)
}

/// Finds an emulator that both sides ran under. An emulator that is itself one of the builds being
/// compared does not count.
pub fn between(sides: [(&Side, &Footprint); 2]) -> Option<Emulated> {
    let [first, second] = sides.map(|(side, footprint)| {
        let is_built =
            |path: &Path| side.files.iter().any(|file| file.path.file_name() == path.file_name());
        let mut programs = Vec::from_iter(footprint.ran.iter().map(|path| &**path));
        if !footprint.is_traced {
            // Without a trace, the best guess is that any word of the command is an executable.
            programs.extend(side.task.command.split_whitespace().map(Path::new));
        }
        programs.retain(|path| !is_built(path));
        programs
    });
    let emulator =
        first.into_iter().filter(|path| second.contains(path)).find_map(emulator_name)?;
    let same_output = sides[0].1.output == sides[1].1.output;
    Some(Emulated { emulator: emulator.to_owned(), same_output })
}
