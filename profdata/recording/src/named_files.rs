//! Finds the programs that the user names among the files of a recording.

use crate::events::Locate;
use crate::program::{Program, hexadecimal};
use crate::recording::Recording;
use foldhash::HashMap;
use linux_perf_data::linux_perf_event_reader::Mmap2FileId;
use pgokit_io::Printable;
use pgokit_profdata::{Error, ErrorKind, Result};
use std::collections::BTreeMap;
use std::path::Path;

/// Matches by build ID, or by name if one side has none.
#[derive(Default)]
pub(crate) struct NamedFiles {
    /// By path, for mappings that have no build ID of their own.
    pub build_ids: HashMap<Vec<u8>, Vec<u8>>,
    /// For each program, the build ID of a recorded file that has its name but is another build.
    other_builds: BTreeMap<usize, Vec<u8>>,
}

/// perf keeps at most 20 bytes of a build ID, and old versions pad it to that length.
fn is_same_id(own: &[u8], recorded: &[u8]) -> bool {
    (0..recorded.len().max(20))
        .all(|at| own.get(at).unwrap_or(&0) == recorded.get(at).unwrap_or(&0))
}

impl Locate for NamedFiles {
    fn locate(
        &mut self,
        recording: &mut Recording,
        _pid: i32,
        path: &[u8],
        id: Option<&Mmap2FileId>,
    ) -> Option<usize> {
        let id = match id {
            Some(Mmap2FileId::BuildId(id)) if !id.is_empty() => Some(id),
            _ => self.build_ids.get(path),
        };
        let ids = |program: &Program| Some((is_same_id(program.build_id.as_ref()?, id?), id?));
        let programs = &recording.programs;
        programs.iter().position(|it| ids(it).is_some_and(|(is_same, _)| is_same)).or_else(|| {
            let path = String::from_utf8_lossy(path.strip_suffix(b" (deleted)").unwrap_or(path));
            let index = programs.iter().position(|it| it.is_called(Path::new(&*path)))?;
            let Some((_, other)) = ids(&programs[index]) else { return Some(index) };
            self.other_builds.insert(index, other.clone());
            None
        })
    }
}

impl NamedFiles {
    pub fn check(&self, recording: &Recording) -> Result<()> {
        for (&index, recorded) in &self.other_builds {
            let program = &recording.programs[index];
            if recording.times.keys().all(|place| place.program != index) {
                let own = hexadecimal(program.build_id.as_deref().unwrap_or_default());
                let (path, recorded) = (Printable::path(&program.path), hexadecimal(recorded));
                let cause = format!(
                    "this is a recording of another build of {path}: its build ID was {recorded}, and is {own} now"
                );
                return Err(Error::new(ErrorKind::Incompatible, cause)
                    .fix("pass the very file that ran to --program"));
            }
        }
        if recording.has_samples() {
            return Ok(());
        }
        let names = recording.programs.iter().map(|it| Printable::path(&it.path).to_string());
        let cause = format!("it has no samples in {}", Vec::from_iter(names).join(" or "));
        Err(Error::new(ErrorKind::Incompatible, cause)
            .fix("pass the very file that ran to --program, and record it while it is busy"))
    }
}
