//! Entry points into the readers that only the command uses, for fuzz targets and property tests.

use crate::correlation::Program;
use pgokit_profdata::raw::Correlation;
use pgokit_profdata::source::Source;
use pgokit_recording::Importer;
use pgokit_sample_profile::{BinaryOptions, Encoding, SampleMerge, SampleWriter};
use std::path::Path;

/// Returns whether `file` is a sample profile.
///
/// # Panics
///
/// If what was read does not come back the same from the extensible format.
pub fn read_and_write_samples(file: &[u8]) -> bool {
    let encode = |file: &[u8], encoding, compress| {
        let (profile, names) = SampleMerge::default().read_bytes(file).ok()?;
        let options = BinaryOptions { compress, vtables: true, ..BinaryOptions::default() };
        let mut out = Vec::new();
        SampleWriter { names: &names, encoding, options }.write(&profile, &mut out).ok()?;
        Some(out)
    };
    let Some(first) = encode(file, Encoding::Extensible, true) else { return false };
    assert!(encode(file, Encoding::Text, false).is_some());
    let second = encode(&first, Encoding::Extensible, false).expect("what was written can be read");
    assert_eq!(encode(&second, Encoding::Extensible, false), Some(second));
    true
}

/// Returns whether `file` is a program that raw profiles can be correlated with.
pub fn read_program(file: &[u8]) -> bool {
    let read = |how| Program::from_bytes(file, Path::new("program"), how).is_ok();
    read(Correlation::DebugInfo) | read(Correlation::Binary)
}

/// Returns whether `file` is a recording of `program` that can be made into a profile.
///
/// # Panics
///
/// If that profile cannot be read.
pub fn import_recording(file: &[u8], program: &Path) -> bool {
    let importer = Importer { programs: &[program.to_owned()], debug_folders: &[] };
    let imported = importer.import(&Source::from_bytes(file.to_vec()));
    imported.inspect(|it| assert!(read_and_write_samples(&it.file))).is_ok()
}
