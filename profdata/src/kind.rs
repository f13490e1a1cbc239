//! How a program was instrumented.

use crate::error::{Error, ErrorKind, Result};
use pgokit_raw_format::flag;

/// How a program was instrumented. The default is clang's front-end instrumentation, which
/// source coverage uses too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kind {
    /// Counters were placed on LLVM IR (`-fprofile-generate`).
    pub ir: bool,
    /// There are records from after inlining (`-fcs-profile-generate`).
    pub context_sensitive: bool,
    /// Every function's first counter counts its entries.
    pub entry_first: bool,
    /// The edges that enter loops always have counters.
    pub loop_entries: bool,
    /// Counters say only whether their block ran.
    pub single_byte_coverage: bool,
    /// Only function entries have counters.
    pub function_entry_only: bool,
    /// There are traces of the order in which functions first ran.
    pub temporal: bool,
}

/// The flag of MemProf profiles, which pgokit does not read.
const MEMPROF: u64 = 1 << 62;

impl Kind {
    /// Plain IR instrumentation.
    pub fn ir() -> Self {
        Self { ir: true, ..Self::default() }
    }

    /// Each flag with its bit in the version word of raw and indexed profiles.
    fn flags(&mut self) -> [(&mut bool, u64); 7] {
        [
            (&mut self.loop_entries, flag::LOOP_ENTRIES),
            (&mut self.ir, flag::IR_LEVEL),
            (&mut self.context_sensitive, flag::CONTEXT_SENSITIVE),
            (&mut self.entry_first, flag::ENTRY_FIRST),
            (&mut self.single_byte_coverage, flag::SINGLE_BYTE_COVERAGE),
            (&mut self.function_entry_only, flag::FUNCTION_ENTRY_ONLY),
            (&mut self.temporal, flag::TEMPORAL),
        ]
    }

    fn from_bits(word: u64) -> Self {
        let mut kind = Self::default();
        for (is_set, bit) in kind.flags() {
            *is_set = word & bit != 0;
        }
        kind
    }

    pub(crate) fn bits(mut self) -> u64 {
        self.flags().into_iter().filter(|(is_set, _)| **is_set).map(|(_, bit)| bit).sum()
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self::from_bits(self.bits() | other.bits())
    }

    /// If the counters of the two kinds mean different things, returns a description of each.
    #[doc(hidden)]
    pub fn difference(self, other: Self) -> Option<[&'static str; 2]> {
        let differs = |has: fn(Self) -> bool, yes, no| {
            (has(self) != has(other)).then(|| if has(self) { [yes, no] } else { [no, yes] })
        };
        let single_byte = "a profile of single-byte coverage";
        let not_entry_first = "a profile that is not entry-first";
        let (entry_only, loops) = ("a profile of function entries", "a profile with loop entries");
        differs(|kind| kind.ir, "an IR profile", "a front-end profile")
            .or(differs(|kind| kind.function_entry_only, entry_only, "a profile of blocks"))
            .or(differs(|kind| kind.single_byte_coverage, single_byte, "a profile of counts"))
            .or(differs(|kind| kind.entry_first, "an entry-first profile", not_entry_first))
            .or(differs(|kind| kind.loop_entries, loops, "a profile without loop entries"))
    }

    /// Decodes the upper half of the version word that lies at `offset`.
    pub(crate) fn from_version_word(word: u64, offset: usize) -> Result<Self> {
        if word & MEMPROF != 0 {
            return Err(unsupported("MemProf profiles"));
        }
        let unknown = word & (flag::LOOP_ENTRIES - (1 << 32));
        if unknown != 0 {
            let cause = format!("unknown flags {unknown:#x} in the profile's version");
            return Err(Error::new(ErrorKind::Unsupported, cause).at(offset).fix(UPGRADE));
        }
        Ok(Self::from_bits(word))
    }
}

pub const UPGRADE: &str = "use a newer pgokit, or the llvm-profdata of the compiler that made it";

/// The error for a kind of profile that pgokit does not read.
pub fn unsupported(what: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{what} are not supported"))
        .fix("use llvm-profdata for them")
}
