//! Reads a clang or gcc command line.

use crate::clang_options::{Goal, Meaning, OPTIONS};
use crate::llvm::LlvmOptions;
use crate::table::{self, Argument};
use pgokit_objfile::{Os, Target};
use pgokit_system::files;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Debug, Default)]
pub struct ClangCall {
    pub goal: Goal,
    /// Inputs that go through LLVM's optimizer.
    pub sources: Vec<PathBuf>,
    /// Sources that do not: assembly, and the languages of other front ends.
    pub assembly: Vec<PathBuf>,
    pub link_inputs: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    /// The words of each option.
    pub options: Vec<Vec<OsString>>,
    pub library_folders: Vec<PathBuf>,
    pub libraries: Vec<OsString>,
    /// `Some(true)` for `-flto` and `Some(false)` for `-fno-lto`, whichever comes last.
    pub lto: Option<bool>,
    pub optimizes: bool,
    /// Whether it writes something other than a plain object or program, or cannot be run twice.
    pub has_special_output: bool,
    pub strips: bool,
    pub splits_dwarf: bool,
    pub is_static: bool,
    pub gc_sections: bool,
    pub is_verbose: bool,
    pub external_assembler: bool,
    pub records_command_line: bool,
    /// The flag with which the build does PGO by itself.
    pub stock_pgo_flag: Option<&'static str>,
    /// `-fno-profile-generate` and `-fno-profile-use`, with which a build exempts one file from
    /// PGO.
    pub no_profile_generate: bool,
    pub no_profile_use: bool,
    /// The folder of `-fcs-profile-generate`, which is empty if it names none.
    pub cs_profile_generate: Option<PathBuf>,
    pub remapping: Option<PathBuf>,
    pub uses_gcov: bool,
    pub embeds_bitcode: bool,
    pub reads_ir: bool,
    /// Whether a source is C++, going by its extension or by `-x`.
    pub reads_cxx: bool,
    /// The `-mllvm` options, including those that the driver derives from its own flags.
    pub llvm_options: LlvmOptions,
    linker: OsString,
    target: Option<String>,
    pointer_size: &'static str,
    has_headers: bool,
    is_front_end_call: bool,
}

impl ClangCall {
    /// `arguments` have their response files expanded.
    pub fn parse(arguments: &[OsString]) -> Self {
        let mut call = Self::default();
        let (mut language, mut llvm_words, mut front_end_words) = (None, Vec::new(), Vec::new());
        for (argument, words) in table::split(OPTIONS, arguments) {
            match argument {
                Argument::Input(input) => {
                    call.add_input(input, language);
                    continue;
                }
                Argument::Unknown => {}
                Argument::Known { meaning, name, value } => match meaning {
                    Meaning::Language => language = value.to_str().filter(|&name| name != "none"),
                    Meaning::ToLlvm => llvm_words.push(value),
                    Meaning::ImpliesLlvm(option) => llvm_words.push(option.as_ref()),
                    Meaning::ProfileUpdate if value != "single" => {
                        llvm_words.push("-instrprof-atomic-counter-update-all".as_ref());
                    }
                    // `-Xclang -mllvm -Xclang OPTION` is the same as `-mllvm OPTION`.
                    Meaning::ToFrontEnd => {
                        if front_end_words.last() == Some(&OsStr::new("-mllvm")) {
                            llvm_words.push(value);
                        }
                        front_end_words.push(value);
                    }
                    _ => call.add_option(meaning, name, value),
                },
            }
            call.options.push(words.to_vec());
        }
        call.llvm_options = LlvmOptions::parse(llvm_words.iter().filter_map(|word| word.to_str()));
        call.has_special_output |= call.embeds_bitcode
            || call.external_assembler
            || arguments.iter().any(|word| word == "--")
            || call.sources.iter().any(|source| source == "-" || source.starts_with("/dev"));
        let inputs = [&call.sources, &call.assembly, &call.link_inputs];
        if inputs.iter().all(|list| list.is_empty()) && call.libraries.is_empty() {
            call.goal = Goal::NoCode;
        }
        call
    }

    fn add_option(&mut self, meaning: Meaning, name: &'static str, value: &OsStr) {
        match meaning {
            Meaning::StopAt(goal) => self.stop_at(goal),
            Meaning::FrontEndCall => (self.is_front_end_call, self.goal) = (true, Goal::NoCode),
            Meaning::UnusualOutput => self.has_special_output = true,
            Meaning::Output => self.output = Some(value.into()),
            Meaning::Optimization => self.optimizes = value != "0",
            Meaning::Target => self.target = Some(value.display().to_string()),
            Meaning::PointerSize => self.pointer_size = name,
            Meaning::Verbose => self.is_verbose = true,
            Meaning::Lto(is_on) => self.lto = Some(is_on),
            Meaning::SplitDwarf(is_on) => self.splits_dwarf = is_on,
            Meaning::ExternalAssembler => self.external_assembler = true,
            Meaning::EmbedBitcode => self.embeds_bitcode = value != "off",
            Meaning::RecordCommandLine => self.records_command_line = true,
            Meaning::ToLinker => self.add_linker_option(value.as_bytes()),
            Meaning::ListToLinker => {
                let options = value.as_bytes().split(|&byte| byte == b',');
                options.for_each(|option| self.add_linker_option(option));
            }
            Meaning::Linker => self.linker = value.into(),
            Meaning::Static => self.is_static = true,
            Meaning::Strip => self.strips = true,
            Meaning::Library => self.libraries.push(value.into()),
            Meaning::LibraryFolder => self.library_folders.push(value.into()),
            Meaning::StockPgo => self.stock_pgo_flag = Some(name),
            Meaning::NoProfileGenerate => self.no_profile_generate = true,
            Meaning::NoProfileUse => self.no_profile_use = true,
            Meaning::CsProfileGenerate => self.cs_profile_generate = Some(value.into()),
            Meaning::RemappingFile => self.remapping = Some(value.into()),
            Meaning::Gcov => self.uses_gcov = true,
            _ => {}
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
            b"--gc-sections" | b"-gc-sections" => self.gc_sections = true,
            b"--no-gc-sections" => self.gc_sections = false,
            b"-s" | b"--strip-all" => self.strips = true,
            [b'-', b'l', name @ ..] => self.libraries.push(OsStr::from_bytes(name).into()),
            [b'-', b'L', name @ ..] => self.library_folders.push(OsStr::from_bytes(name).into()),
            [b'-', ..] => {}
            [.., b'.', b'a' | b'o'] => self.link_inputs.push(OsStr::from_bytes(option).into()),
            _ => {}
        }
    }

    /// `language` is that of the last `-x`. The extensions are those of clang's `Types.cpp`.
    fn add_input(&mut self, input: &OsStr, language: Option<&str>) {
        #[rustfmt::skip]
        const CXX_SOURCES: &[&str] = &[
            "C", "cc", "CC", "cp", "cpp", "CPP", "cxx", "CXX", "c++", "C++", "ii", "cppm", "ccm",
            "cxxm", "c++m",
        ];
        const OTHER_SOURCES: &[&str] = &["c", "i", "pcm", "m", "mi", "M", "mm", "mii", "ll", "bc"];
        const OTHER_LANGUAGES: &[&str] =
            &["f", "for", "fpp", "ftn", "f77", "f90", "f95", "f03", "f08", "d", "go"];
        let extension = Path::new(input).extension().and_then(OsStr::to_str).unwrap_or_default();
        self.reads_ir |= matches!((language, extension), (Some("ir"), _) | (None, "ll" | "bc"));
        let is_cxx = language.map_or(CXX_SOURCES.contains(&extension), |it| it.starts_with("c++"));
        self.reads_cxx |= is_cxx;
        let list = match (language, extension) {
            (Some(language), _) if language.ends_with("-header") => return self.has_headers = true,
            (None, "h" | "H" | "hh" | "hpp" | "hxx") => return self.has_headers = true,
            (Some("assembler" | "assembler-with-cpp"), _) | (None, "s" | "S" | "sx" | "asm") => {
                &mut self.assembly
            }
            (None, _) if OTHER_LANGUAGES.contains(&&*extension.to_ascii_lowercase()) => {
                &mut self.assembly
            }
            (None, _) if !is_cxx && !OTHER_SOURCES.contains(&extension) => &mut self.link_inputs,
            _ => &mut self.sources,
        };
        list.push(input.into());
    }

    /// What this call compiles for, in a compiler whose default target is `default`.
    pub fn target(&self, default: &str) -> Target {
        let triple = self.target.as_deref().unwrap_or(default);
        let (arch, system) = triple.split_once('-').unwrap_or((triple, "unknown"));
        Target::parse(&match (self.pointer_size, arch) {
            ("-m16" | "-m32", "x86_64") => format!("i386-{system}"),
            ("-m32", "aarch64") => format!("arm-{system}"),
            ("-mx32", "x86_64") => format!("{triple}x32"),
            ("-m64", "i386" | "i486" | "i586" | "i686") => format!("x86_64-{system}"),
            _ => triple.to_owned(),
        })
    }

    pub fn compiles(&self) -> bool {
        !self.sources.is_empty()
    }

    pub fn preprocesses(&self) -> bool {
        (self.compiles() || self.has_headers) && !self.is_front_end_call
    }

    pub fn links(&self) -> bool {
        self.goal >= Goal::SharedLibrary
    }

    pub fn uses_linker(&self, name: &str) -> bool {
        files::file_name(&self.linker).contains(name)
    }

    pub fn outputs(&self) -> Vec<PathBuf> {
        let named_after_inputs = |extension| {
            let names = self.sources.iter().chain(&self.assembly).filter_map(|it| it.file_name());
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

    /// Like [`Self::outputs`], with the names that programs get on Windows.
    pub fn outputs_for(&self, target: &Target) -> Vec<PathBuf> {
        match &self.output {
            _ if target.os != Os::Windows || !self.links() => self.outputs(),
            None => vec!["a.exe".into()],
            // Like GCC, clang's driver for MinGW adds the extension.
            Some(output) if output.extension().is_none() && !target.is_msvc() => {
                vec![output.with_extension("exe")]
            }
            Some(output) => vec![output.clone()],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;
    use std::os::unix::ffi::OsStringExt;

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
            ("--for-linker=-shared a.o", Goal::SharedLibrary),
            ("-shared a.o", Goal::SharedLibrary),
            ("-v", Goal::NoCode),
            ("-x c++-header all.h -o all.pch", Goal::NoCode),
            ("-print-file-name=libc.a a.o", Goal::NoCode),
            ("-Xclang -E a.c", Goal::Program),
        ] {
            assert_eq!(ClangCall::parse(&words(line)).goal, goal, "{line}");
        }
    }

    #[test]
    fn values_of_options_are_not_inputs() {
        let line = "-include x.c -MT y.c -oout.c -objcmt-all -x c - -x none a.S b.o -l m -- -z.cc";
        let call = ClangCall::parse(&words(line));
        assert_eq!(call.sources, ["-", "-z.cc"].map(PathBuf::from));
        assert_eq!(call.assembly, [Path::new("a.S")]);
        assert_eq!(call.link_inputs, [Path::new("b.o")]);
        assert_eq!(call.outputs(), [Path::new("out.c")]);
    }

    #[test]
    fn any_option_may_be_followed_by_a_byte_that_is_not_utf_8() {
        for name in OPTIONS.iter().flat_map(|(_, _, names)| *names) {
            for ending in [&b"\xff"[..], b"=\xff", b"\xff=\xff", b"="] {
                let word = OsString::from_vec([name.as_bytes(), ending].concat());
                assert_eq!(ClangCall::parse(std::slice::from_ref(&word)).options, [[word]]);
            }
        }
        let output = OsString::from_vec(b"--output=\xff".to_vec());
        assert_eq!(ClangCall::parse(&[output]).output.unwrap().as_os_str().as_bytes(), b"\xff");
    }
}
