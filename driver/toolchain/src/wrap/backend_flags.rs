//! Sorts a compile's flags by what they mean to a backend of our ThinLTO.
//!
//! A flag that is in no table is passed on, and keeps its module from sharing code with modules that
//! lack it. So one that we do not know can cost speed, but never loses its effect.

use super::call::Call;
use super::clang_call::ClangCall;
use crate::compiler::Compiler;
use anyhow::Result;
use pgokit_link::Compile;
use pgokit_system::files::{self, AnyPath};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

// The tables have the starts of flags. One with `-f` or `-m` also stands for its `no-` form.

/// These have had all their effect when the bitcode is kept, or are for a link.
#[rustfmt::skip]
const FINISHED: &[&str] = &[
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
];

/// These start like one of the above, and bear on code.
const NOT_FINISHED: &[&str] = &["-Wa,", "-integrated-as"];

/// These may differ between modules that share code. Each function carries its own setting in the
/// IR, or the setting is about symbols and sections and not about instructions.
#[rustfmt::skip]
const MAY_DIFFER: &[&str] = &[
    "-g", "-fdebug-", "-fstandalone-debug", "-flimit-debug-info", "-frandom-seed", "-fident",
    "-fPIC", "-fpic", "-fPIE", "-fpie", "-fvisibility", "-fsemantic-interposition", "-fcommon",
    "-ffunction-sections", "-fdata-sections", "-fexceptions", "-fcxx-exceptions", "-frtti",
    "-fthreadsafe-statics", "-fsized-deallocation", "-faligned-", "-fstrict-aliasing",
    "-fstrict-overflow", "-fwrapv", "-fsigned-char", "-funsigned-char", "-fgnu89-inline",
    "-fms-extensions", "-fchar8_t", "-fcoroutines",
];

/// A backend runs the whole pipeline again, so another plugin would do its work twice. Code for a
/// device is linked by other tools.
const NOT_REPEATABLE: &[&str] =
    &["-fpass-plugin", "-fplugin", "--offload", "-fopenmp-targets", "--cuda", "--hip", "-fsycl"];

fn is_in(table: &[&str], option: &[OsString]) -> bool {
    let positive = match option[0].as_bytes() {
        [b'-', group @ (b'f' | b'm'), b'n', b'o', b'-', name @ ..] => {
            [&[b'-', *group], name].concat()
        }
        flag => flag.to_vec(),
    };
    table.iter().any(|start| positive.starts_with(start.as_bytes()))
}

/// IR may have been linked from modules with other flags than this call's.
pub fn can_be_repeated(parsed: &ClangCall) -> bool {
    !parsed.reads_ir && !parsed.options.iter().any(|option| is_in(NOT_REPEATABLE, option))
}

/// The options that a backend gets, each with its value.
fn unfinished(parsed: &ClangCall) -> Vec<&[OsString]> {
    let (mut kept, mut options) = (Vec::new(), parsed.options.iter());
    while let Some(option) = options.next() {
        // CMake names a precompiled header so, and the header's path is the next option.
        if matches!(&option[..], [flag, value] if flag == "-Xclang" && (value == "-include" || value == "-include-pch"))
        {
            options.next();
        } else if !is_in(FINISHED, option) || is_in(NOT_FINISHED, option) {
            kept.push(&option[..]);
        }
    }
    kept
}

/// Those of `options` on which two modules must agree. Only the last `-O` counts.
fn decisive<'a>(options: &[&'a [OsString]]) -> Vec<&'a OsString> {
    let decisive = options.iter().filter(|option| !is_in(MAY_DIFFER, option));
    let (mut levels, others): (Vec<_>, Vec<_>) =
        decisive.copied().partition(|option| option[0].as_bytes().starts_with(b"-O"));
    levels.pop().into_iter().chain(others).flatten().collect()
}

/// Whether the word ends in the relative path of a file, as `--config=x.cfg` does.
fn names_a_file(word: &OsStr) -> bool {
    let value = word.as_bytes().rsplit(|&byte| byte == b'=').next().unwrap_or_default();
    let path = Path::new(OsStr::from_bytes(value));
    path.is_relative() && path.is_file()
}

/// How this call compiles the code for `output`.
pub fn compile(
    call: &Call,
    compiler: &Compiler,
    parsed: &ClangCall,
    output: &Path,
) -> Result<Compile> {
    let options = unfinished(parsed);
    let flags = Vec::from_iter(options.iter().copied().flatten());
    // Otherwise the object is the same in whichever folder it is compiled.
    let needs_folder = parsed.splits_dwarf || flags.iter().any(|word| names_a_file(word));
    let identity = [&compiler.version, &compiler.triple].map(String::as_bytes);
    let decisive = decisive(&options).into_iter().map(|word| word.as_bytes());
    Ok(Compile {
        stage: call.brief.stage.key().to_owned(),
        compiler: compiler.path.clone(),
        code_generation: files::digest(identity.into_iter().chain(decisive)),
        flags: flags.into_iter().map(|word| AnyPath(word.into())).collect(),
        folder: needs_folder.then(std::env::current_dir).transpose()?.map(AnyPath),
        dwo_stem: parsed.splits_dwarf.then(|| AnyPath(output.with_extension(""))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> ClangCall {
        ClangCall::parse(&Vec::from_iter(line.split(' ').map(OsString::from)))
    }

    #[test]
    fn a_backend_gets_only_what_bears_on_code() {
        let call = parse(
            "-c a.c -o a.o -DX -I dir -MD -MF a.d -Wall -std=c11 -O2 -g -Wa,--x -mllvm -y -fnew \
             -Xclang -include-pch -Xclang all.pch -fno-color-diagnostics -lm -target t",
        );
        let expected = ["-O2", "-g", "-Wa,--x", "-mllvm", "-y", "-fnew", "-target", "t"];
        assert_eq!(unfinished(&call).concat(), expected);
    }

    #[test]
    fn modules_must_agree_in_all_but_symbols_and_language() {
        let call =
            parse("-O1 -fPIC -fno-rtti -mavx -g3 -fveclib=libmvec -O3 -fno-unroll-loops a.c");
        let expected = ["-O3", "-mavx", "-fveclib=libmvec", "-fno-unroll-loops"];
        assert_eq!(decisive(&unfinished(&call)), expected);
    }
}
