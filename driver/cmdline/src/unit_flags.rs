//! Tells whether a compile depends only on its preprocessed source and its flags, and writes only an
//! object. Such a compile can be cached, or run on another machine.

use crate::backend_flags;
use crate::clang::ClangCall;
use crate::clang_options::Goal;
use crate::table::starts_with_any;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

/// Prefixes of the options that write further files, read modules, or print about the call itself.
#[rustfmt::skip]
const SIDE_EFFECTS: &[&str] = &[
    "-MJ", "-H", "-gen-", "-dump", "-serialize-diagnostics", "--serialize-diagnostics", "-ftime-",
    "-fstack-usage", "-ftest-coverage", "-fsave-optimization-record", "-foptimization-record-",
    "-fproc-stat-report", "-save-stats", "-fthin-link-bitcode", "-fmodule", "-fprebuilt-",
    "-Xpreprocessor", "-traditional", "-P",
];

/// Prefixes of the options that say what to read and where to write.
const PLACES: &[&str] = &["-o", "--output", "-x", "-M", "-Wp,", "--write-", "--config"];

fn has_any(call: &ClangCall, prefixes: &[&str]) -> bool {
    call.options.iter().any(|option| starts_with_any(&option[0], prefixes))
}

/// Whether the call compiles one C or C++ source to one object, and does nothing else.
pub fn is_unit(call: &ClangCall) -> bool {
    let is_c_or_cxx = |source: &std::path::Path| match source.extension().and_then(|it| it.to_str())
    {
        Some("ii" | "cppm" | "ccm" | "cxxm" | "c++m") => false,
        extension => call.reads_cxx || extension == Some("c"),
    };
    let names_other_language = |option: &Vec<OsString>| {
        let words = Vec::from_iter(option.iter().map(|word| word.as_bytes())).concat();
        words.strip_prefix(b"-x").is_some_and(|name| name != b"c" && name != b"c++")
    };
    let uses_front_end_option = |option: &Vec<OsString>| {
        option[0] == "-Xclang"
            && option.len() > 1
            && starts_with_any(&option[1], &["-load", "-dep", "-emit", "-fmodule"])
    };
    call.goal == Goal::Object
        && matches!(&call.sources[..], [source] if is_c_or_cxx(source))
        && call.assembly.is_empty()
        && call.link_inputs.is_empty()
        && call.output.as_ref().is_none_or(|it| it != "-" && !it.starts_with("/dev"))
        && !(call.has_special_output || call.splits_dwarf || call.uses_gcov || call.is_verbose)
        && !has_any(call, SIDE_EFFECTS)
        && !call.options.iter().any(|it| names_other_language(it) || uses_front_end_option(it))
        && backend_flags::can_be_repeated(call)
}

/// The flags that turn the call into one that prints its preprocessed source, and still writes the
/// same dependency file.
pub fn for_preprocessing(call: &ClangCall) -> Vec<OsString> {
    let mut flags = Vec::from(["-E", "-o", "-", "-Qunused-arguments"].map(OsString::from));
    let (names_file, output) = (has_any(call, &["-MF", "-Wp,-M"]), call.outputs().remove(0));
    if names_file || has_any(call, &["-MD", "-MMD", "--write-"]) {
        if !names_file {
            flags.extend(["-MF".into(), output.with_extension("d").into()]);
        }
        if !has_any(call, &["-MT", "-MQ"]) {
            flags.extend(["-MQ".into(), output.into()]);
        }
    }
    flags
}

/// The options with which another machine compiles the preprocessed source. `None` if they depend on
/// this machine's CPU.
pub fn for_worker(call: &ClangCall) -> Option<Vec<OsString>> {
    let kept = call.options.iter().filter(|option| !starts_with_any(&option[0], PLACES));
    let mut words = Vec::from_iter(kept.flatten().cloned());
    if has_any(call, &["-x"]) {
        words.push(if call.reads_cxx { "-xc++-cpp-output" } else { "-xcpp-output" }.into());
    }
    words.iter().all(|word| !word.as_bytes().ends_with(b"=native")).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    fn parse(line: &str) -> ClangCall {
        ClangCall::parse(&words(line))
    }

    #[test]
    fn a_unit_has_one_source_and_one_output() {
        assert!(is_unit(&parse("-O2 -g -MD -MF a.d -x c++ -c a.c -o a.o")));
        for line in
            ["a.c", "-c a.c b.c", "-c a.i", "-c a.m", "-c a.c -gsplit-dwarf", "-c a.c -MJ x"]
        {
            assert!(!is_unit(&parse(line)), "{line}");
        }
    }

    #[test]
    fn preprocessing_names_the_dependency_file_as_the_compile_would() {
        let added = |line| for_preprocessing(&parse(line)).split_off(4);
        assert_eq!(added("-c a.c"), words(""));
        assert_eq!(added("-MMD -c src/a.c -o out/b.o"), words("-MF out/b.d -MQ out/b.o"));
        assert_eq!(added("-Wp,-MD,x.d -c a.c"), words("-MQ a.o"));
        assert_eq!(added("-MD -MT t -MF f -c a.c"), words(""));
    }
}
