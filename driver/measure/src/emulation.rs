//! Time under an emulator says nothing of a real machine's, so it is never measured.

use crate::footprint::Footprint;
use crate::side::Side;
use std::fmt;
use std::path::Path;

/// QEMU's programs that emulate nothing.
const QEMU_TOOLS: &[&str] =
    &["img", "io", "nbd", "ga", "edid", "keymap", "pr-helper", "storage-daemon"];
const OTHER_EMULATORS: &[&str] = &["box64", "FEX", "FEXInterpreter", "FEXLoader", "rosetta"];

/// Why a comparison has no figures.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Emulated {
    pub emulator: String,
    /// In one run of each side.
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

/// The emulator that ran both sides. Where two builds of an emulator are compared, there is none.
pub fn between(sides: [(&Side, &Footprint); 2]) -> Option<Emulated> {
    let [first, second] = sides.map(|(side, footprint)| {
        let is_built =
            |path: &Path| side.files.iter().any(|file| file.path.file_name() == path.file_name());
        // Where nothing can be watched, the command's words must do.
        let words =
            side.task.command.split_whitespace().filter(|_| !footprint.is_watched).map(Path::new);
        Vec::from_iter(
            footprint.ran.iter().map(|path| &**path).chain(words).filter(|path| !is_built(path)),
        )
    });
    let emulator =
        first.into_iter().filter(|path| second.contains(path)).find_map(emulator_name)?;
    Some(Emulated {
        emulator: emulator.to_owned(),
        same_output: sides[0].1.output == sides[1].1.output,
    })
}
