//! Classifies the flags of a compile by what they mean to a backend of our ThinLTO.
//!
//! A flag that is not in the table is passed on to the backend, and prevents imports between
//! modules that differ in it. So an unknown flag can cost speed, but never loses its effect.

use crate::clang::ClangCall;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    /// It has had its whole effect by the time the bitcode is saved, or it is a linker flag.
    Finished,
    /// A backend needs it, and functions are imported only between modules that agree on it.
    CodeGeneration,
    /// A backend needs it, but it does not restrict imports. Either each function carries the
    /// setting in the IR, or the setting concerns symbols and sections rather than instructions.
    MayDiffer,
    /// The module cannot take part in our LTO. A backend runs the whole pipeline again, so another
    /// plugin would do its work twice, and offloaded code is linked by other tools.
    NotRepeatable,
}

/// Flag prefixes, of which the longest match wins. An `-f` or `-m` prefix also covers its `no-`
/// form.
#[rustfmt::skip]
const PREFIXES: &[(Scope, &[&str])] = &[
    (Scope::Finished, &[
        // What to read and to write.
        "-c", "--compile", "-o", "--output", "-x", "-M", "-dep", "-dump", "-pipe", "-v", "--verbose",
        "-serialize-diagnostics", "--serialize-diagnostics", "-ftime-", "-fstack-usage",
        "-fsave-optimization-record", "-foptimization-record-", "-fcrash-diagnostics",
        // The preprocessor and the language.
        "-D", "-U", "-I", "-i", "--include", "--define-macro", "-cxx-isystem", "-nostdinc", "-H",
        "-Xpreprocessor", "-std", "--std", "-ansi", "--sysroot", "-fpch-", "-fmodule", "-fprebuilt-",
        "-fmacro-", "-ftemplate-", "-fconstexpr-", "-fbracket-depth", "-fpermissive",
        // Diagnostics.
        "-W", "-w", "-R", "-Q", "-pedantic", "-fdiagnostics-", "-fcolor-", "-fmessage-length",
        "-ferror-limit", "-fcaret-", "-fshow-", "-fansi-escape-codes",
        // What is in the IR by then: gcov's counters, and the names of folders.
        "--coverage", "-coverage", "-fprofile-arcs", "-ftest-coverage", "-ffile-prefix-map",
        "-fdebug-prefix-map", "-fcoverage-", "-fdebug-compilation-dir", "-ffile-compilation-dir",
        // The link.
        "-l", "-L", "-Xlinker", "-T", "-u", "-e", "-z", "-s", "-r", "--shared", "--static", "-pie",
        "-no-pie", "-nostdlib", "-nostartfiles", "-nodefaultlibs", "-fuse-ld", "--ld-path", "-pthread",
    ]),
    (Scope::CodeGeneration, &["-Wa,", "-integrated-as"]),
    (Scope::MayDiffer, &[
        "-g", "-fdebug-", "-fstandalone-debug", "-flimit-debug-info", "-frandom-seed", "-fident",
        "-fPIC", "-fpic", "-fPIE", "-fpie", "-fvisibility", "-fsemantic-interposition", "-fcommon",
        "-ffunction-sections", "-fdata-sections", "-fexceptions", "-fcxx-exceptions", "-frtti",
        "-fthreadsafe-statics", "-fsized-deallocation", "-faligned-", "-fstrict-aliasing",
        "-fstrict-overflow", "-fwrapv", "-fsigned-char", "-funsigned-char", "-fgnu89-inline",
        "-fms-extensions", "-fchar8_t", "-fcoroutines",
    ]),
    (Scope::NotRepeatable, &[
        "-fpass-plugin", "-fplugin", "--offload", "-fopenmp-targets", "--cuda", "--hip", "-fsycl",
    ]),
];

fn scope_of(option: &[OsString]) -> Scope {
    let positive = match option[0].as_bytes() {
        [b'-', group @ (b'f' | b'm'), b'n', b'o', b'-', name @ ..] => {
            [&[b'-', *group], name].concat()
        }
        flag => flag.to_vec(),
    };
    let rows =
        PREFIXES.iter().flat_map(|(scope, prefixes)| prefixes.iter().map(move |it| (it, scope)));
    let matching = rows.filter(|(prefix, _)| positive.starts_with(prefix.as_bytes()));
    matching.max_by_key(|(prefix, _)| prefix.len()).map_or(Scope::CodeGeneration, |row| *row.1)
}

/// Whether a backend can reproduce this compile from its bitcode. It cannot if the input is IR,
/// which may have been linked from modules that were compiled with other flags.
pub fn can_be_repeated(call: &ClangCall) -> bool {
    !call.reads_ir && call.options.iter().all(|option| scope_of(option) != Scope::NotRepeatable)
}

/// The options that a backend gets, each with its value.
pub fn for_backend(call: &ClangCall) -> Vec<&[OsString]> {
    let (mut kept, mut options) = (Vec::new(), call.options.iter());
    while let Some(option) = options.next() {
        // This is how CMake passes a precompiled header. The next option is the header's path.
        if matches!(&option[..], [flag, value] if flag == "-Xclang" && (value == "-include" || value == "-include-pch"))
        {
            options.next();
        } else if scope_of(option) != Scope::Finished {
            kept.push(&option[..]);
        }
    }
    kept
}

/// The options on which two modules must agree for one to import from the other. Only the last `-O`
/// counts.
pub fn must_agree<'a>(options: &[&'a [OsString]]) -> Vec<&'a OsString> {
    let decisive = options.iter().filter(|option| scope_of(option) != Scope::MayDiffer);
    let (mut levels, others): (Vec<_>, Vec<_>) =
        decisive.copied().partition(|option| option[0].as_bytes().starts_with(b"-O"));
    levels.pop().into_iter().chain(others).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> ClangCall {
        ClangCall::parse(&crate::words(line))
    }

    #[test]
    fn a_backend_gets_only_what_bears_on_code() {
        let call = parse(
            "-c a.c -o a.o -DX -I dir -MD -MF a.d -Wall -std=c11 -O2 -g -Wa,--x -mllvm -y -fnew \
             -Xclang -include-pch -Xclang all.pch -fno-color-diagnostics -lm -target t",
        );
        let expected = ["-O2", "-g", "-Wa,--x", "-mllvm", "-y", "-fnew", "-target", "t"];
        assert_eq!(for_backend(&call).concat(), expected);
    }

    #[test]
    fn modules_must_agree_in_all_but_symbols_and_language() {
        let call =
            parse("-O1 -fPIC -fno-rtti -mavx -g3 -fveclib=libmvec -O3 -fno-unroll-loops a.c");
        let expected = ["-O3", "-mavx", "-fveclib=libmvec", "-fno-unroll-loops"];
        assert_eq!(must_agree(&for_backend(&call)), expected);
    }
}
