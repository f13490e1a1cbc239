//! One program or library, and the functions that it describes.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object::{Object, ObjectKind, ObjectSection};

use super::dwarf::{self, Probe};
use pgokit_profdata::cursor::{Cursor, Endian};
use pgokit_profdata::error::{Error, ErrorKind, Result};
use pgokit_profdata::raw::{Correlation, RawProfile, Stored};
use pgokit_profdata::record::name_hash;
use pgokit_profdata::sections::{NAME_SEPARATOR, read_names};
use pgokit_profdata::source::Source;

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
    /// As a raw profile would hold them, but with addresses. Only a profile tells their version.
    Records {
        bytes: Vec<u8>,
        bitmaps_address: u64,
    },
}

impl Program {
    pub fn read(path: &Path, how: Correlation) -> Result<Self> {
        let source = Source::open(path)?;
        source.vouch(Self::from_bytes(source.bytes(), path, how))
    }

    pub fn from_bytes(file: &[u8], path: &Path, how: Correlation) -> Result<Self> {
        let unfit = |cause, fix| Error::new(ErrorKind::WrongFormat, cause).fix(fix);
        let elf = object::File::parse(file)
            .ok()
            .filter(|elf| {
                elf.format() == object::BinaryFormat::Elf && elf.kind() != ObjectKind::Relocatable
            })
            .ok_or_else(|| {
                unfit(
                    "not a whole ELF program or library",
                    "name the file that the linker wrote; for Mach-O and PE use llvm-profdata",
                )
            })?;
        let section =
            elf.section_by_name(pgokit_objfile::names::PROFILE_COUNTERS).ok_or_else(|| {
                unfit("this program has no profile counters", "name the instrumented build")
            })?;
        let counters = section.address()..section.address().saturating_add(section.size());
        let content = |name| elf.section_by_name(name)?.data().ok().filter(|data| !data.is_empty());
        let (names, functions, warnings) = match how {
            Correlation::DebugInfo => {
                let (probes, warnings) = dwarf::probes(&elf, &counters)?;
                if probes.is_empty() {
                    return Err(unfit(
                        "its debug info describes no profile counters",
                        "name an unstripped build with -g -mllvm -profile-correlate=debug-info and without -gsplit-dwarf",
                    ));
                }
                let names =
                    probes.iter().flat_map(|probe| probe.name.iter().chain(&[NAME_SEPARATOR]));
                (names.copied().collect(), Functions::Probes(probes), warnings)
            }
            Correlation::Binary => {
                let (records, names) =
                    content("__llvm_covdata").zip(content("__llvm_covnames")).ok_or_else(|| {
                        unfit(
                            "it has no sections __llvm_covdata and __llvm_covnames",
                            "name an unstripped build with -mllvm -profile-correlate=binary",
                        )
                    })?;
                let bitmaps_address = elf
                    .section_by_name(pgokit_objfile::names::PROFILE_BITMAP)
                    .map_or(0, |bits| bits.address());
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
    pub fn functions_for(&self, raw: &RawProfile) -> Vec<Stored> {
        let mut functions: Vec<Stored> = match &self.functions {
            Functions::Probes(probes) => {
                let stored = |probe: &Probe| Stored {
                    name_hash: name_hash(&probe.name),
                    hash: probe.hash,
                    counters_at: probe.counters_at,
                    counter_count: probe.counter_count,
                    ..Stored::default()
                };
                probes.iter().map(stored).collect()
            }
            Functions::Records { bytes, bitmaps_address } => {
                let records =
                    raw.functions_in(bytes, [self.counters.start, *bitmaps_address], false);
                records
                    .map(|(function, _)| Stored { sites: Default::default(), ..function })
                    .collect()
            }
        };
        // Descriptions outlive the counters that the linker removed, or kept one copy of.
        let mut seen = foldhash::HashSet::default();
        functions.retain(|function| {
            function.counters_at < self.counter_bytes() && seen.insert(function.counters_at)
        });
        functions
    }
}
