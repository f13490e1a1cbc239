//! Picks the flags of a call that also apply when pgokit compiles library code for it.
//!
//! That code must behave like the library's own, whatever macros or language options the project
//! uses. So it gets only the flags that select the target and its headers, and those that harden code
//! or keep frame pointers.

use crate::clang::ClangCall;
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

const INCLUDE_PREFIXES: [&str; 3] = ["-I", "-isystem", "-idirafter"];

/// `has_system_headers` tells whether a folder holds those of the C or C++ library. The call's include
/// folders are kept only if one does, since they differ from file to file.
pub fn of(call: &ClangCall, has_system_headers: impl Fn(&Path) -> bool) -> Vec<OsString> {
    let includes = call.options.iter().filter_map(|option| include_folder(option));
    let keeps_includes = { includes }.any(has_system_headers);
    let is_kept = |option: &&Vec<OsString>| {
        PREFIXES.iter().any(|prefix| option[0].as_bytes().starts_with(prefix.as_bytes()))
            || keeps_includes && include_folder(option).is_some()
    };
    call.options.iter().filter(is_kept).flatten().cloned().collect()
}

fn include_folder(option: &[OsString]) -> Option<&Path> {
    let flag = option[0].as_bytes();
    let joined = INCLUDE_PREFIXES.iter().find_map(|it| flag.strip_prefix(it.as_bytes()))?;
    Some(option.get(1).map_or(OsStr::from_bytes(joined), OsString::as_os_str).as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    #[test]
    fn only_the_target_the_headers_and_hardening_are_kept() {
        let line = "-c a.cc -O3 -DX -I src -isystemlib -march=native -stdlib=libc++ -fno-exceptions \
            --sysroot /s -fstack-protector-strong";
        let call = ClangCall::parse(&words(line));
        let always = "-stdlib=libc++ --sysroot /s -fstack-protector-strong";
        assert_eq!(of(&call, |_| false), words(always));
        assert_eq!(of(&call, |it| it == "lib"), words(&format!("-I src -isystemlib {always}")));
    }
}
