//! One program or library, and the functions that it describes.

use super::dwarf::{self, Probe};
use object::{Object, ObjectKind, ObjectSection};
use pgokit_objfile::names::{PROFILE_BITMAP, PROFILE_COUNTERS};
use pgokit_profdata::cursor::{Cursor, Endian};
use pgokit_profdata::raw::{Correlation, FunctionData, RawProfile};
use pgokit_profdata::sections::{NAME_SEPARATOR, read_names};
use pgokit_profdata::source::Source;
use pgokit_profdata::{Error, ErrorKind, Result, name_hash};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) struct Program {
    pub path: PathBuf,
    pub build_id: Option<Vec<u8>>,
    /// The addresses of the section of the counters.
    pub counters: Range<u64>,
    /// Each ends in [`NAME_SEPARATOR`].
    pub names: Arc<[u8]>,
    pub functions: Functions,
    /// About descriptions that cannot be used.
    pub warnings: Vec<Error>,
}

pub(crate) enum Functions {
    Probes(Vec<Probe>),
    /// Records in the raw layout, but with absolute addresses. They can be decoded only once a
    /// profile gives the raw version.
    Records {
        bytes: Vec<u8>,
        bitmaps_address: u64,
    },
}

impl Program {
    pub fn read(path: &Path, how: Correlation) -> Result<Self> {
        let source = Source::open(path)?;
        source.checked(Self::from_bytes(source.bytes(), path, how))
    }

    pub fn from_bytes(file: &[u8], path: &Path, how: Correlation) -> Result<Self> {
        let wrong_format = |cause, fix| Error::new(ErrorKind::WrongFormat, cause).fix(fix);
        let is_linked_elf = |elf: &object::File| {
            elf.format() == object::BinaryFormat::Elf && elf.kind() != ObjectKind::Relocatable
        };
        let Some(elf) = object::File::parse(file).ok().filter(is_linked_elf) else {
            let fix = "name the file that the linker wrote; for Mach-O and PE use llvm-profdata";
            return Err(wrong_format("not a whole ELF program or library", fix));
        };
        let Some(section) = elf.section_by_name(PROFILE_COUNTERS) else {
            return Err(wrong_format(
                "this program has no profile counters",
                "name the instrumented build",
            ));
        };
        let counters = section.address()..section.address().saturating_add(section.size());
        let content = |name| elf.section_by_name(name)?.data().ok().filter(|data| !data.is_empty());
        let (names, functions, warnings) = match how {
            Correlation::DebugInfo => {
                let (probes, warnings) = dwarf::probes(&elf, &counters)?;
                if probes.is_empty() {
                    return Err(wrong_format(
                        "its debug info describes no profile counters",
                        "name an unstripped build with -g -mllvm -profile-correlate=debug-info and without -gsplit-dwarf",
                    ));
                }
                let names =
                    probes.iter().flat_map(|probe| probe.name.iter().chain(&[NAME_SEPARATOR]));
                (names.copied().collect(), Functions::Probes(probes), warnings)
            }
            Correlation::Binary => {
                let sections = content("__llvm_covdata").zip(content("__llvm_covnames"));
                let Some((records, names)) = sections else {
                    let fix = "name an unstripped build with -mllvm -profile-correlate=binary";
                    return Err(wrong_format(
                        "it has no sections __llvm_covdata and __llvm_covnames",
                        fix,
                    ));
                };
                let bitmaps_address =
                    elf.section_by_name(PROFILE_BITMAP).map_or(0, |bits| bits.address());
                let functions = Functions::Records { bytes: records.to_vec(), bitmaps_address };
                (read_names(Cursor::new(names, Endian::Little))?.into(), functions, Vec::new())
            }
        };
        let build_id = elf.build_id().ok().flatten().map(<[u8]>::to_vec);
        let warnings = warnings.into_iter().map(|warning| warning.in_file(path)).collect();
        Ok(Self { path: path.to_owned(), build_id, counters, names, functions, warnings })
    }

    pub fn counter_bytes(&self) -> u64 {
        self.counters.end - self.counters.start
    }

    /// Its functions, as a profile that it wrote would have listed them.
    pub fn functions_for(&self, raw: &RawProfile) -> Vec<FunctionData> {
        let mut functions: Vec<FunctionData> = match &self.functions {
            Functions::Probes(probes) => {
                let stored = |probe: &Probe| FunctionData {
                    name_hash: name_hash(&probe.name),
                    hash: probe.hash,
                    counters_at: probe.counters_at,
                    counter_count: probe.counter_count,
                    ..FunctionData::default()
                };
                probes.iter().map(stored).collect()
            }
            Functions::Records { bytes, bitmaps_address } => {
                let records =
                    raw.functions_in(bytes, [self.counters.start, *bitmaps_address], false);
                records
                    .map(|(function, _)| FunctionData { sites: Default::default(), ..function })
                    .collect()
            }
        };
        // Skip the descriptions of counters that the linker discarded or deduplicated.
        let mut seen = foldhash::HashSet::default();
        functions.retain(|function| {
            function.counters_at < self.counter_bytes() && seen.insert(function.counters_at)
        });
        functions
    }
}
