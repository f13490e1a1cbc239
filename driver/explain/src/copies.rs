//! The copies of functions that compilers and our transforms make.

use crate::module::SPECIALIZED_INFIX;
use pgokit_objfile::names::{AVX2_VERSION_SUFFIX, LIBRARY_COPY_SUFFIX, SLOW_PATH_SUFFIX};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyKind {
    SlowPath,
    Avx2,
    Specialized,
    Library,
    /// Rust's codegen units each have their own copy of an inline function.
    OtherUnit,
}

const SUFFIXES: [(&str, CopyKind); 4] = [
    (SLOW_PATH_SUFFIX, CopyKind::SlowPath),
    (AVX2_VERSION_SUFFIX, CopyKind::Avx2),
    (SPECIALIZED_INFIX, CopyKind::Specialized),
    (LIBRARY_COPY_SUFFIX, CopyKind::Library),
];

/// If the symbol is that of a copy, returns the original's symbol and the kind of the copy.
pub fn original(symbol: &[u8]) -> Option<(&[u8], CopyKind)> {
    let find = |&(suffix, kind): &(&str, CopyKind)| {
        let at = memchr::memmem::rfind(symbol, suffix.as_bytes())?;
        // Rust's legacy mangling writes `::` as two dots.
        let is_suffix =
            suffix.ends_with('.') || matches!(symbol.get(at + suffix.len()), None | Some(b'.'));
        (is_suffix && !symbol[..at].ends_with(b".")).then_some((at, kind))
    };
    let found = Vec::from_iter(SUFFIXES.iter().filter_map(find));
    let (start, _) = found.iter().min_by_key(|(at, _)| at)?;
    let (_, last) = found.iter().max_by_key(|(at, _)| at)?;
    Some((&symbol[..*start], *last))
}

impl CopyKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::SlowPath => "slow path",
            Self::Avx2 => "AVX2 version",
            Self::Specialized => "specialized",
            Self::Library => "library copy",
            Self::OtherUnit => "another copy",
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::SlowPath => {
                "The fast-paths tuning made this copy of the whole function. The original keeps the early returns, and jumps here for the other calls."
            }
            Self::Avx2 => {
                "Function multiversioning made this copy, which runs on processors with AVX2."
            }
            Self::Specialized => "LLVM made this copy for calls with constant arguments.",
            Self::Library => {
                "The inline-std tuning made this copy of a function of the C++ library."
            }
            Self::OtherUnit => {
                "rustc gives each codegen unit its own copy of an inline or generic function."
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_suffix_gives_the_kind() {
        let found =
            |symbol: &'static str| original(symbol.as_bytes()).map(|(it, kind)| (it, kind.label()));
        assert_eq!(found("f.specialized.2.whole"), Some((&b"f"[..], "slow path")));
        assert_eq!(found("_ZN9a..whole..b17h0E"), None);
        assert_eq!(found("a.wholesome"), None);
    }
}
