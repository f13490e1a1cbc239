//! How a program was instrumented.

use crate::error::{Error, ErrorKind, Result};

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

const FIRST_FLAG: u32 = 55;
const DEBUG_INFO_CORRELATION: u64 = 1 << 59;
const MEMPROF: u64 = 1 << 62;

impl Kind {
    /// Plain IR instrumentation.
    pub fn ir() -> Self {
        Self { ir: true, ..Self::default() }
    }

    /// Each flag with its bit in the version word of raw and indexed profiles.
    fn flags(&mut self) -> [(&mut bool, u32); 7] {
        [
            (&mut self.loop_entries, FIRST_FLAG),
            (&mut self.ir, 56),
            (&mut self.context_sensitive, 57),
            (&mut self.entry_first, 58),
            (&mut self.single_byte_coverage, 60),
            (&mut self.function_entry_only, 61),
            (&mut self.temporal, 63),
        ]
    }

    fn from_bits(word: u64) -> Self {
        let mut kind = Self::default();
        for (flag, bit) in kind.flags() {
            *flag = word >> bit & 1 == 1;
        }
        kind
    }

    pub(crate) fn bits(mut self) -> u64 {
        self.flags().into_iter().map(|(flag, bit)| u64::from(*flag) << bit).sum()
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self::from_bits(self.bits() | other.bits())
    }

    /// Decodes the upper half of the version word that lies at `offset`.
    pub(crate) fn from_version_word(word: u64, offset: usize) -> Result<Self> {
        if word & MEMPROF != 0 {
            return Err(unsupported("MemProf profiles"));
        }
        if word & DEBUG_INFO_CORRELATION != 0 {
            return Err(unsupported("profiles that need debug-info correlation"));
        }
        let unknown = word & ((1 << FIRST_FLAG) - (1 << 32));
        if unknown != 0 {
            let cause = format!("unknown flags {unknown:#x} in the profile's version");
            return Err(Error::new(ErrorKind::Unsupported, cause).at(offset).mend(UPGRADE));
        }
        Ok(Self::from_bits(word))
    }
}

pub(crate) const UPGRADE: &str =
    "use a newer pgokit, or the llvm-profdata of the compiler that made it";

/// Refuses a sort of profile by name.
pub(crate) fn unsupported(what: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{what} are not supported"))
        .mend("use llvm-profdata for them")
}
