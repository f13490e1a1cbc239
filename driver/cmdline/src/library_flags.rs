//! Picks the flags of a call that also apply when pgokit compiles library code for it.
//!
//! That code must behave like the library's own, whatever macros or language options the project
//! uses. So it gets only the flags that select the target, its headers and its ABI, and those that harden code
//! or keep frame pointers.

use crate::clang::ClangCall;
use crate::table::starts_with_any;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    "--target", "-target", "-m64", "--sysroot", "-isysroot", "--gcc-", "-gcc-toolchain", "-specs",
    "-resource-dir", "-stdlib", "--stdlib", "-nostdinc", "-nostdlibinc", "-cxx-isystem",
    "-fstack-protector", "-fno-stack-protector", "-fstack-clash-protection", "-mbranch-protection",
    "-fomit-frame-pointer", "-fno-omit-frame-pointer", "-mretpoline",
];

/// Macros that start like this change the library's data layout, perhaps without changing its symbols.
pub const ABI_MACROS: [&str; 3] = ["_LIBCPP_ABI", "_GLIBCXX_USE_", "_GLIBCXX_FULLY_"];

const INCLUDE_PREFIXES: [&str; 5] = ["-I", "-isystem", "-idirafter", "-include", "-imacros"];

/// `concerns_library` tells whether a folder holds the headers of the C or C++ library, or a file sets one
/// of the [`ABI_MACROS`]. The call's include options are kept only if one does, since they differ from
/// file to file.
pub fn of(call: &ClangCall, concerns_library: impl Fn(&Path) -> bool) -> Vec<OsString> {
    let mut included = call.options.iter().filter_map(|option| value_of(option, &INCLUDE_PREFIXES));
    let keeps_includes = included.any(|path| concerns_library(path.as_ref()));
    let is_kept = |option: &&Vec<OsString>| {
        starts_with_any(&option[0], PREFIXES)
            || value_of(option, &["-D", "-U"])
                .is_some_and(|name| starts_with_any(name, &ABI_MACROS))
            || keeps_includes && value_of(option, &INCLUDE_PREFIXES).is_some()
    };
    call.options.iter().filter(is_kept).flatten().cloned().collect()
}

/// The joined or separate value of an option with one of these names.
fn value_of<'a>(option: &'a [OsString], names: &[&str]) -> Option<&'a OsStr> {
    let joined = names.iter().find_map(|it| option[0].as_bytes().strip_prefix(it.as_bytes()))?;
    Some(option.get(1).map_or(OsStr::from_bytes(joined), OsString::as_os_str))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    #[test]
    fn only_the_target_the_headers_and_hardening_are_kept() {
        let line = "-c a.cc -O3 -DX -I src -isystemlib -march=native -stdlib=libc++ -fno-exceptions \
            --sysroot /s -fstack-protector-strong -D _LIBCPP_ABI_X";
        let call = ClangCall::parse(&words(line));
        let always = "-stdlib=libc++ --sysroot /s -fstack-protector-strong -D _LIBCPP_ABI_X";
        assert_eq!(of(&call, |_| false), words(always));
        assert_eq!(of(&call, |it| it == "lib"), words(&format!("-I src -isystemlib {always}")));
    }
}
