//! Finds the separate debug file of a stripped program, in the places where gdb looks.

use super::file::{Program, hexadecimal};
use object::Object;
use pgokit_profdata::source::Source;
use std::path::{Path, PathBuf};

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// `None` if the program has its own line tables, or if no file fits it.
pub(crate) fn find(program: &Program, folders: &[PathBuf]) -> Option<Source> {
    let elf = object::File::parse(program.source.bytes()).ok()?;
    if elf.section_by_name(".debug_line").is_some() {
        return None;
    }
    let folders = || folders.iter().map(PathBuf::as_path).chain([Path::new(SYSTEM_FOLDER)]);
    let mut candidates = Vec::new();
    if let Some((first, rest)) = program.build_id.as_ref().and_then(|id| id.split_at_checked(1)) {
        let name = format!(".build-id/{}/{}.debug", hexadecimal(first), hexadecimal(rest));
        candidates.extend(folders().map(|folder| folder.join(&name)));
    }
    let link = elf.gnu_debuglink().ok().flatten();
    let own = format!("{}.debug", program.path.file_name()?.display());
    let name = link.map_or(own, |(name, _)| String::from_utf8_lossy(name).into_owned());
    let home = program.path.parent()?;
    let mirrored = Path::new(SYSTEM_FOLDER).join(home.strip_prefix("/").unwrap_or(home));
    let homes = [home.to_owned(), home.join(".debug"), mirrored];
    candidates.extend(homes.iter().map(PathBuf::as_path).chain(folders()).map(|it| it.join(&name)));
    let fits = |file: &Source| match &program.build_id {
        Some(id) => object::File::parse(file.bytes())
            .is_ok_and(|debug| debug.build_id().ok().flatten() == Some(id)),
        None => link.is_some_and(|(_, checksum)| checksum == crc32fast::hash(file.bytes())),
    };
    candidates.iter().filter(|it| it.is_file()).flat_map(|it| Source::open(it)).find(fits)
}
