//! Finds the links or copies that Cargo makes of rustc's outputs, such as `target/release/app` for
//! a file in `target/release/deps`. Cargo calls this uplifting.

use pgokit_system::files::AnyPath;
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The uplifted files are hard links beside `output` or one folder up. With a `build-dir` they are
/// at the same places in the target folder, and are copies if that is on another file system.
pub fn uplifted(output: &Path, cargo_folders: &BTreeMap<AnyPath, AnyPath>) -> Vec<AnyPath> {
    let Ok(original) = output.metadata() else { return Vec::new() };
    let moved = (cargo_folders.iter())
        .filter_map(|(build, target)| Some(target.join(output.strip_prefix(build).ok()?)));
    let places = Vec::from_iter(moved.chain((original.nlink() > 1).then(|| output.to_owned())));
    let folders = places.iter().flat_map(|place| place.ancestors().skip(1).take(2));
    let entries = folders.filter_map(|folder| std::fs::read_dir(folder).ok()).flatten().flatten();
    let is_same = |entry: &std::fs::DirEntry| match entry.metadata() {
        Ok(file) if file.dev() == original.dev() => file.ino() == original.ino(),
        Ok(file) if file.len() == original.len() => {
            std::fs::read(entry.path()).ok() == std::fs::read(output).ok()
        }
        _ => false,
    };
    entries.filter(is_same).map(|entry| AnyPath(entry.path())).collect()
}
