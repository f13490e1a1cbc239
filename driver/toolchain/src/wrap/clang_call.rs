//! Reads a clang or gcc command line.

use super::options::LlvmOptions;
use pgokit_system::process::joined;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Options whose value is the next argument, besides those that are read below.
const TAKE_A_VALUE: &[&str] = &[
    "--config",
    "--define-macro",
    "--include",
    "--include-directory",
    "--param",
    "--serialize-diagnostics",
    "--sysroot",
    "-A",
    "-B",
    "-D",
    "-F",
    "-G",
    "-I",
    "-MF",
    "-MJ",
    "-MQ",
    "-MT",
    "-T",
    "-U",
    "-Xanalyzer",
    "-Xarch_host",
    "-Xassembler",
    "-Xopenmp-target",
    "-Xpreprocessor",
    "-arch",
    "-cxx-isystem",
    "-dependency-dot",
    "-dependency-file",
    "-dumpbase",
    "-dumpdir",
    "-e",
    "-fdebug-compilation-dir",
    "-gcc-toolchain",
    "-idirafter",
    "-iframework",
    "-imacros",
    "-imultilib",
    "-include",
    "-include-pch",
    "-iprefix",
    "-iquote",
    "-isysroot",
    "-isystem",
    "-isystem-after",
    "-ivfsoverlay",
    "-iwithprefix",
    "-iwithprefixbefore",
    "-iwithsysroot",
    "-resource-dir",
    "-rpath",
    "-serialize-diagnostics",
    "-stdlib++-isystem",
    "-u",
    "-z",
];

/// Options with which no code is generated.
const MAKE_NO_CODE: &[&str] = &[
    "--analyze",
    "--dependencies",
    "--help",
    "--precompile",
    "--preprocess",
    "--user-dependencies",
    "--version",
    "-E",
    "-M",
    "-MM",
    "-cc1",
    "-cc1as",
    "-dumpmachine",
    "-dumpversion",
    "-emit-ast",
    "-fsyntax-only",
    "-help",
];

const STOCK_PROFILING: &[&str] =
    &["-fprofile-generate", "-fprofile-use", "-fprofile-instr-generate", "-fprofile-instr-use"];

/// Parts of the paths that configure scripts, CMake, Meson and the cc crate try compilers on.
const PROBE_PATHS: &[&str] = &[
    "/conftest.",
    "/CMakeScratch/",
    "/CMakeTmp/",
    "/CompilerIdC",
    "/_CMakeLTOTest-",
    "/meson-private/",
    "/flag_check.",
];

/// Where the driver stops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    NoCode,
    Assembly,
    Object,
    /// `-r`: objects are joined into another, which is linked later.
    Relocatable,
    SharedLibrary,
    #[default]
    Program,
}

#[derive(Debug, Default)]
pub struct ClangCall {
    pub goal: Goal,
    /// Inputs that go through LLVM's optimizer.
    pub sources: Vec<PathBuf>,
    pub assembly: Vec<PathBuf>,
    pub link_inputs: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    /// Each with its value, where that is a word of its own.
    pub options: Vec<Vec<OsString>>,
    pub library_folders: Vec<PathBuf>,
    pub libraries: Vec<OsString>,
    /// What the last of `-flto` and `-fno-lto` says.
    pub lto: Option<bool>,
    pub optimizes: bool,
    /// Whether it writes something other than a plain object or program, or cannot be repeated.
    pub needs_its_own_output: bool,
    pub strips: bool,
    pub splits_dwarf: bool,
    pub is_static: bool,
    /// The value of `-fuse-ld` or `--ld-path`.
    pub linker: Option<String>,
    pub collects_sections: bool,
    target: Option<String>,
    /// `-m32` or the like, which turns the target into its kin.
    width: Option<String>,
    pub is_verbose: bool,
    pub external_assembler: bool,
    pub stock_flag: Option<String>,
    /// `-fno-profile-generate`, with which a build exempts one file from its own PGO flags.
    pub declines_counting: bool,
    /// `-fno-profile-use`, likewise.
    pub declines_profile: bool,
    /// The folder of `-fcs-profile-generate`, which is empty if it names none.
    pub second_round: Option<PathBuf>,
    pub remapping: Option<PathBuf>,
    pub uses_gcov: bool,
    pub embeds_bitcode: bool,
    /// With those that the driver derives from its own flags.
    pub llvm_options: LlvmOptions,
    llvm_option_follows: bool,
    has_headers: bool,
    pub reads_ir: bool,
    /// Whether the arguments are the front end's own.
    bypasses_driver: bool,
    language: Option<String>,
}

impl ClangCall {
    /// `arguments` have their response files expanded.
    pub fn parse(arguments: &[OsString]) -> Self {
        let mut call = Self::default();
        let mut words = arguments.iter().map(OsString::as_os_str);
        while let Some(word) = words.next() {
            match word.as_bytes() {
                b"--" => {
                    call.needs_its_own_output = true;
                    words.by_ref().for_each(|input| call.add_input(input));
                }
                [b'-', _, ..] => {
                    let start = arguments.len() - words.len() - 1;
                    call.add_option(word, &mut words);
                    call.options.push(arguments[start..arguments.len() - words.len()].to_vec());
                }
                _ => call.add_input(word),
            }
        }
        call.needs_its_own_output |= call.embeds_bitcode
            || call.external_assembler
            || call.sources.iter().any(|source| source == "-" || source.starts_with("/dev"));
        let inputs = [&call.sources, &call.assembly, &call.link_inputs];
        if inputs.iter().all(|list| list.is_empty()) && call.libraries.is_empty() {
            call.goal = Goal::NoCode;
        }
        call
    }

    fn add_option<'a>(&mut self, word: &'a OsStr, rest: &mut impl Iterator<Item = &'a OsStr>) {
        let text = &*word.to_string_lossy();
        let mut value = |flag: &str| match &word.as_bytes()[flag.len()..] {
            [] => rest.next().unwrap_or_default(),
            joined => OsStr::from_bytes(joined),
        };
        let (name, assigned) = text.split_once('=').unwrap_or((text, ""));
        match name {
            "-c" | "--compile" => self.stop_at(Goal::Object),
            "-S" | "--assemble" => self.stop_at(Goal::Assembly),
            "-r" | "--emit-static-lib" => self.stop_at(Goal::Relocatable),
            "-shared" | "--shared" => self.stop_at(Goal::SharedLibrary),
            "-flto" | "-fno-lto" => self.lto = Some(name == "-flto"),
            "-emit-llvm" | "-save-temps" | "--save-temps" | "-###" => {
                self.needs_its_own_output = true
            }
            "-working-directory" => {
                self.needs_its_own_output = true;
                value(name);
            }
            "-s" => self.strips = true,
            "-gsplit-dwarf" | "-gno-split-dwarf" => self.splits_dwarf = name == "-gsplit-dwarf",
            "-static" | "--static" | "-static-pie" => self.is_static = true,
            _ if text.starts_with("-O") => self.optimizes = text != "-O0",
            "-fno-integrated-as" | "-no-integrated-as" => self.external_assembler = true,
            "-fuse-ld" | "--ld-path" => self.linker = Some(assigned.to_owned()),
            "-m16" | "-m32" | "-mx32" | "-m64" => self.width = Some(name.to_owned()),
            "--target" => self.target = Some(assigned.to_owned()),
            "-target" => self.target = Some(value(name).to_string_lossy().into_owned()),
            "-v" | "--verbose" => self.is_verbose = true,
            "-mllvm" if assigned.is_empty() => self.add_llvm_option(&value(text).to_string_lossy()),
            "-mllvm" => self.add_llvm_option(assigned),
            "-Xclang" if assigned.is_empty() => self.add_front_end_option(value(text)),
            "-Xclang" => self.add_front_end_option(assigned.as_ref()),
            "-fno-profile-generate" => self.declines_counting = true,
            "-fno-profile-use" | "-fno-profile-instr-use" => self.declines_profile = true,
            "-fcs-profile-generate" => self.second_round = Some(assigned_path(word)),
            "-fprofile-remapping-file" => self.remapping = Some(assigned_path(word)),
            "-fprofile-update" if assigned != "single" => {
                self.add_llvm_option("-instrprof-atomic-counter-update-all")
            }
            "-ftemporal-profile" => self.add_llvm_option("-pgo-temporal-instrumentation"),
            "-fprofile-generate-cold-function-coverage" => {
                self.add_llvm_option("-pgo-instrument-cold-function-only")
            }
            "--coverage" | "-coverage" | "-fprofile-arcs" => self.uses_gcov = true,
            "-fembed-bitcode" => self.embeds_bitcode = assigned != "off",
            "-Xlinker" => self.add_linker_option(value(name).as_bytes()),
            "--output" if assigned.is_empty() => self.output = Some(value(text).into()),
            "--output" => self.output = Some(value("--output=").into()),
            _ if TAKE_A_VALUE.contains(&text) => drop(value(text)),
            _ if MAKE_NO_CODE.contains(&text) => {
                self.bypasses_driver |= text.starts_with("-cc1");
                self.stop_at(Goal::NoCode)
            }
            _ if text.starts_with("-print-") || text.starts_with("--print-") => {
                self.stop_at(Goal::NoCode)
            }
            _ if STOCK_PROFILING.contains(&name) => self.stock_flag = Some(name.to_owned()),
            _ if text.starts_with("-Wl,") => {
                word.as_bytes()
                    .split(|&byte| byte == b',')
                    .skip(1)
                    .for_each(|part| self.add_linker_option(part));
            }
            _ if text.starts_with("-o") && !text.starts_with("-obj") => {
                self.output = Some(value("-o").into())
            }
            _ if text.starts_with("-L") => self.library_folders.push(value("-L").into()),
            _ if text.starts_with("-l") => self.libraries.push(value("-l").into()),
            _ if text.starts_with("-x") => {
                self.language =
                    Some(value("-x").to_string_lossy().into_owned()).filter(|name| name != "none");
            }
            _ => {}
        }
    }

    fn add_llvm_option(&mut self, option: &str) {
        self.llvm_options.0.push(option.to_owned());
    }

    /// `-Xclang -mllvm -Xclang OPTION` is another way to say `-mllvm OPTION`.
    fn add_front_end_option(&mut self, option: &OsStr) {
        if std::mem::replace(&mut self.llvm_option_follows, option == "-mllvm") {
            self.add_llvm_option(&option.to_string_lossy());
        }
    }

    fn stop_at(&mut self, goal: Goal) {
        self.goal = self.goal.min(goal);
    }

    fn add_linker_option(&mut self, option: &[u8]) {
        match option {
            b"-r" | b"-i" | b"--relocatable" | b"-Ur" => self.stop_at(Goal::Relocatable),
            b"-shared" | b"--shared" => self.stop_at(Goal::SharedLibrary),
            b"--version" | b"--help" => self.stop_at(Goal::NoCode),
            b"--gc-sections" | b"-gc-sections" => self.collects_sections = true,
            b"-s" | b"--strip-all" => self.strips = true,
            b"--no-gc-sections" => self.collects_sections = false,
            [b'-', ..] => {}
            [.., b'.', b'a' | b'o'] => self.link_inputs.push(OsStr::from_bytes(option).into()),
            _ => {}
        }
    }

    fn add_input(&mut self, input: &OsStr) {
        let extension = Path::new(input).extension().and_then(OsStr::to_str).unwrap_or_default();
        self.reads_ir |=
            matches!((self.language.as_deref(), extension), (Some("ir"), _) | (None, "ll" | "bc"));
        let list = match (self.language.as_deref(), extension) {
            (Some(language), _) if language.ends_with("-header") => return self.has_headers = true,
            (Some("assembler" | "assembler-with-cpp"), _) | (None, "s" | "S" | "sx" | "asm") => {
                &mut self.assembly
            }
            (Some(_), _) => &mut self.sources,
            (None, "h" | "H" | "hh" | "hpp" | "hxx") => return self.has_headers = true,
            (
                None,
                "c" | "i" | "C" | "cc" | "CC" | "cp" | "cpp" | "CPP" | "cxx" | "CXX" | "c++"
                | "C++" | "ii",
            ) => &mut self.sources,
            (
                None,
                "cppm" | "ccm" | "cxxm" | "c++m" | "pcm" | "m" | "mi" | "M" | "mm" | "mii" | "ll"
                | "bc",
            ) => &mut self.sources,
            (None, _) => &mut self.link_inputs,
        };
        list.push(input.into());
    }

    /// The target of this call, in a compiler whose own is `usual`.
    pub fn triple(&self, usual: &str) -> String {
        let triple = self.target.as_deref().unwrap_or(usual);
        let (processor, system) = triple.split_once('-').unwrap_or((triple, "unknown"));
        match (self.width.as_deref(), processor) {
            (Some("-m16" | "-m32"), "x86_64") => format!("i386-{system}"),
            (Some("-m32"), "aarch64") => format!("arm-{system}"),
            (Some("-mx32"), "x86_64") => format!("{triple}x32"),
            (Some("-m64"), "i386" | "i486" | "i586" | "i686") => format!("x86_64-{system}"),
            _ => triple.to_owned(),
        }
    }

    pub fn compiles(&self) -> bool {
        !self.sources.is_empty()
    }

    pub fn preprocesses(&self) -> bool {
        (self.compiles() || self.has_headers) && !self.bypasses_driver
    }

    pub fn links(&self) -> bool {
        self.goal >= Goal::SharedLibrary
    }

    pub fn uses_linker(&self, name: &str) -> bool {
        self.linker
            .as_deref()
            .is_some_and(|linker| pgokit_system::files::file_name(linker).contains(name))
    }

    pub fn outputs(&self) -> Vec<PathBuf> {
        let named_after_inputs = |extension| {
            let names =
                self.sources.iter().chain(&self.assembly).filter_map(|input| input.file_name());
            names.map(|name| Path::new(name).with_extension(extension)).collect()
        };
        match (&self.output, self.goal) {
            (_, Goal::NoCode) => Vec::new(),
            (Some(output), _) => vec![output.clone()],
            (None, Goal::Assembly) => named_after_inputs("s"),
            (None, Goal::Object) => named_after_inputs("o"),
            (None, _) => vec!["a.out".into()],
        }
    }

    /// The objects and static libraries that a link reads, as far as the arguments tell.
    pub fn static_inputs(&self) -> Vec<PathBuf> {
        let found = self.libraries.iter().filter_map(|library| {
            let mut name = joined("lib", library);
            name.push(".a");
            self.library_folders.iter().map(|folder| folder.join(&name)).find(|path| path.is_file())
        });
        let is_static = |path: &&PathBuf| {
            path.extension().is_some_and(|end| end == "o" || end == "a" || end == "lo")
        };
        self.link_inputs.iter().filter(is_static).cloned().chain(found).collect()
    }

    /// Whether a build system is only trying out the compiler.
    pub fn is_probe(&self) -> bool {
        let paths = self
            .sources
            .iter()
            .chain(self.output.as_ref().or(self.link_inputs.first()))
            .filter_map(|path| std::path::absolute(path).ok());
        paths
            .into_iter()
            .any(|path| PROBE_PATHS.iter().any(|part| path.to_string_lossy().contains(part)))
    }
}

/// What follows the first `=`, which need not be UTF-8.
fn assigned_path(flag: &OsStr) -> PathBuf {
    OsStr::from_bytes(flag.as_bytes().splitn(2, |&byte| byte == b'=').nth(1).unwrap_or_default())
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> ClangCall {
        ClangCall::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn the_earliest_stop_wins() {
        for (line, goal) in [
            ("a.c", Goal::Program),
            ("-MD -MF a.d -c a.c", Goal::Object),
            ("-c -E a.c", Goal::NoCode),
            ("-MM a.c", Goal::NoCode),
            ("-S -c a.c", Goal::Assembly),
            ("-shared -fPIC -c a.c", Goal::Object),
            ("-nostdlib -Wl,-r a.o b.o", Goal::Relocatable),
            ("-shared a.o", Goal::SharedLibrary),
            ("-v", Goal::NoCode),
            ("-x c++-header all.h -o all.pch", Goal::NoCode),
            ("-print-file-name=libc.a a.o", Goal::NoCode),
            ("-Xclang -E a.c", Goal::Program),
        ] {
            assert_eq!(parse(line).goal, goal, "{line}");
        }
    }

    #[test]
    fn values_of_options_are_not_inputs() {
        let call = parse("-include x.c -MT y.c -oout.c -x c - -x none a.S b.o -l m -- -z.cc");
        assert_eq!(call.sources, ["-", "-z.cc"].map(PathBuf::from));
        assert_eq!(call.assembly, [Path::new("a.S")]);
        assert_eq!(call.link_inputs, [Path::new("b.o")]);
        assert_eq!(call.outputs(), [Path::new("out.c")]);
    }
}
