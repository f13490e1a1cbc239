//! Reads a rustc command line.

use crate::llvm::LlvmOptions;
use crate::table::Syntax::*;
use crate::table::{self, Argument, Row};
use pgokit_objfile::{Os, Target};
use pgokit_system::files;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Meaning {
    /// It is listed only so that its value is not taken for the input.
    Ignored,
    Codegen,
    Unstable,
    Library,
    Extern,
    Optimize,
    DebugInfo,
    CrateName,
    CrateTypes,
    Emit,
    OutDir,
    Output,
    Print,
    Triple,
    Test,
}

use Meaning::*;

/// As `rustc_optgroups` in rustc's `config.rs` defines them.
#[rustfmt::skip]
const OPTIONS: &[Row<Meaning>] = &[
    (Codegen, JoinedOrSeparate, &["-C"]),
    (Codegen, EqualsOrSeparate, &["--codegen"]),
    (Unstable, JoinedOrSeparate, &["-Z"]),
    (Library, JoinedOrSeparate, &["-l"]),
    (Extern, EqualsOrSeparate, &["--extern"]),
    (Optimize, Flag, &["-O"]),
    (DebugInfo, Flag, &["-g"]),
    (CrateName, EqualsOrSeparate, &["--crate-name"]),
    (CrateTypes, EqualsOrSeparate, &["--crate-type"]),
    (Emit, EqualsOrSeparate, &["--emit"]),
    (OutDir, EqualsOrSeparate, &["--out-dir"]),
    (Output, JoinedOrSeparate, &["-o"]),
    (Print, EqualsOrSeparate, &["--print"]),
    (Triple, EqualsOrSeparate, &["--target"]),
    (Test, Flag, &["--test"]),
    (Ignored, Separate, &[
        "-A", "-D", "-F", "-L", "-W", "--allow", "--cap-lints", "--cfg", "--check-cfg",
        "--color", "--deny", "--diagnostic-width", "--edition", "--error-format", "--explain",
        "--forbid", "--force-warn", "--json", "--remap-path-prefix",
        "--remap-path-scope", "--sysroot", "--warn",
    ]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrateType {
    Bin,
    Rlib,
    Staticlib,
    Cdylib,
    Dylib,
    ProcMacro,
}

impl CrateType {
    fn named(name: &str) -> Self {
        match name {
            "bin" => Self::Bin,
            "staticlib" => Self::Staticlib,
            "cdylib" => Self::Cdylib,
            "dylib" => Self::Dylib,
            "proc-macro" => Self::ProcMacro,
            _ => Self::Rlib,
        }
    }

    pub fn is_linked(self) -> bool {
        !matches!(self, Self::Rlib | Self::Staticlib)
    }

    /// What rustc puts before and after the crate's name, in the name of its file.
    fn affixes(self, target: &Target) -> (&'static str, &'static str) {
        match (self, target.os) {
            (Self::Rlib, _) => ("lib", ".rlib"),
            (Self::Staticlib, _) if target.is_msvc() => ("", ".lib"),
            (Self::Staticlib, _) => ("lib", ".a"),
            (Self::Bin, _) if target.triple.ends_with("emscripten") => ("", ".js"),
            (Self::Bin, _) if target.triple.ends_with("uefi") => ("", ".efi"),
            _ if target.is_wasm() => ("", ".wasm"),
            (Self::Bin, Os::Windows) => ("", ".exe"),
            (Self::Bin, _) => ("", ""),
            (_, Os::Windows) => ("", ".dll"),
            (_, Os::Apple) => ("lib", ".dylib"),
            _ => ("lib", ".so"),
        }
    }
}

#[derive(Debug, Default)]
pub struct RustcCall {
    pub input: Option<PathBuf>,
    options: Vec<(Meaning, String)>,
}

impl RustcCall {
    /// `arguments` have their response files expanded. rustc takes only UTF-8.
    pub fn parse(arguments: &[OsString]) -> Self {
        let mut call = Self::default();
        for (argument, _) in table::split(OPTIONS, arguments) {
            match argument {
                Argument::Known { meaning, value, .. } => {
                    call.options.push((meaning, value.display().to_string()));
                }
                Argument::Input(input) => call.input = Some(input.into()),
                Argument::Unknown => {}
            }
        }
        call
    }

    fn values(&self, wanted: Meaning) -> impl Iterator<Item = &str> {
        self.options.iter().filter(move |(meaning, _)| *meaning == wanted).map(|(_, it)| &**it)
    }

    fn has(&self, meaning: Meaning) -> bool {
        self.values(meaning).next().is_some()
    }

    fn listed(&self, meaning: Meaning) -> Vec<&str> {
        self.values(meaning).flat_map(|list| list.split(',')).collect()
    }

    /// Each value that `-C` gives to this key.
    pub fn codegen_values(&self, key: &str) -> impl Iterator<Item = &str> {
        let pairs = self.values(Codegen).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.filter(move |(found, _)| found.replace('_', "-") == key).map(|(_, value)| value)
    }

    /// The last value that `-C` gives to this key, which is the one that rustc uses.
    pub fn codegen(&self, key: &str) -> Option<&str> {
        self.codegen_values(key).last()
    }

    pub fn has_debug_info(&self) -> bool {
        self.has(DebugInfo) || self.codegen("debuginfo").is_some_and(|it| it != "0" && it != "none")
    }

    pub fn llvm_options(&self) -> LlvmOptions {
        LlvmOptions::parse(self.codegen_values("llvm-args").flat_map(str::split_whitespace))
    }

    /// What it passes on to the driver that links.
    pub fn link_arguments(&self) -> impl Iterator<Item = &str> {
        let lists = self.codegen_values("link-args").flat_map(str::split_whitespace);
        self.codegen_values("link-arg").chain(lists)
    }

    /// Those arguments, its `-l` libraries, and its `-Z` options, among which are the sanitizers.
    pub fn link_options(&self) -> impl Iterator<Item = &str> {
        self.link_arguments().chain(self.values(Library)).chain(self.values(Unstable))
    }

    /// The files of the crates that it depends on directly.
    pub fn dependencies(&self) -> impl Iterator<Item = &Path> {
        self.values(Extern).filter_map(|it| Some(Path::new(it.split_once('=')?.1)))
    }

    pub fn crate_name(&self) -> Option<&str> {
        self.values(CrateName).last()
    }

    /// The value of `--target`.
    pub fn explicit_target(&self) -> Option<Target> {
        self.values(Triple).last().map(Target::parse)
    }

    pub fn is_test(&self) -> bool {
        self.has(Test)
    }

    /// Whether this call optimizes each module all the way to machine code, with no cross-crate LTO
    /// to follow. The only ThinLTO is then the local one among the crate's own codegen units.
    pub fn has_no_later_lto(&self) -> bool {
        self.codegen("opt-level").map_or(self.has(Optimize), |level| level != "0")
            && ["lto", "linker-plugin-lto"].iter().all(|key| self.codegen(key).is_none())
            && !self.has(Unstable)
    }

    fn emits(&self, kinds: &[&str]) -> bool {
        let asked = self.listed(Emit);
        asked.is_empty()
            || asked.iter().any(|kind| kinds.contains(&kind.split('=').next().unwrap_or(kind)))
    }

    pub fn generates_code(&self) -> bool {
        let needs_link =
            |what: &str| what.starts_with("native-static-libs") || what.starts_with("link-args");
        self.input.is_some()
            && self.values(Print).all(needs_link)
            && self.emits(&["link", "obj", "asm", "llvm-ir", "llvm-bc"])
    }

    /// Without `--crate-type`, an attribute in the source may decide. An executable is assumed
    /// then, since linker flags do no harm to other crate types.
    pub fn crate_types(&self) -> Vec<CrateType> {
        let listed = Vec::from_iter(self.listed(CrateTypes).into_iter().map(CrateType::named));
        if listed.is_empty() || self.is_test() { vec![CrateType::Bin] } else { listed }
    }

    pub fn links(&self) -> bool {
        self.emits(&["link"]) && self.crate_types().iter().any(|kind| kind.is_linked())
    }

    pub fn makes_static_library(&self) -> bool {
        self.emits(&["link"]) && self.crate_types().contains(&CrateType::Staticlib)
    }

    /// False if the source comes from standard input, which can be read only once.
    pub fn can_run_twice(&self) -> bool {
        self.input.as_deref() != Some(Path::new("-"))
    }

    pub fn uses_gold(&self) -> bool {
        self.values(Codegen).any(|pair| pair.starts_with("link") && pair.contains("gold"))
    }

    /// The argument that hands `flag` to the linker, whether or not a C compiler drives that.
    pub fn for_linker(&self, flag: &str) -> String {
        let name =
            self.codegen("linker-flavor").or(self.codegen("linker")).map_or("cc", files::file_name);
        let is_bare = matches!(name.rsplit('-').next(), Some("ld" | "lld" | "ld.lld"));
        format!("-Clink-arg={}{flag}", if is_bare { "" } else { "-Wl," })
    }

    /// Each crate type with the file that is written for it.
    pub fn outputs(&self) -> Vec<(CrateType, PathBuf)> {
        let stem = self.input.as_deref().and_then(Path::file_stem).and_then(|stem| stem.to_str());
        let name = self.crate_name().or(stem).unwrap_or_default();
        let extra = self.codegen("extra-filename").unwrap_or_default();
        let target = self.explicit_target().unwrap_or_else(Target::host);
        let folder = Path::new(self.values(OutDir).last().unwrap_or_default());
        let emitted = self.listed(Emit).into_iter().find_map(|kind| kind.strip_prefix("link="));
        let file = |kind: CrateType| {
            let (prefix, suffix) = kind.affixes(&target);
            let name = if kind == CrateType::Bin { name.into() } else { name.replace('-', "_") };
            let usual = || folder.join(format!("{prefix}{name}{extra}{suffix}"));
            emitted.or(self.values(Output).last()).map_or_else(usual, PathBuf::from)
        };
        self.crate_types().into_iter().map(|kind| (kind, file(kind))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> RustcCall {
        RustcCall::parse(&crate::words(line))
    }

    #[test]
    fn queries_and_checks_generate_no_code() {
        for line in
            ["-vV", "- --crate-name ___ --print=file-names", "a.rs --emit=dep-info,metadata"]
        {
            assert!(!parse(line).generates_code(), "{line}");
        }
        assert!(parse("--edition 2024 a.rs --emit dep-info,link").generates_code());
    }

    #[test]
    fn outputs_are_named_as_rustc_names_them() {
        let call = parse(
            "--crate-name a src/lib.rs --crate-type lib --crate-type=cdylib -Cextra-filename=-1 --out-dir d",
        );
        assert_eq!(
            call.outputs(),
            [(CrateType::Rlib, "d/liba-1.rlib".into()), (CrateType::Cdylib, "d/liba-1.so".into())]
        );
        assert_eq!(parse("-O my-tool.rs").outputs(), [(CrateType::Bin, "my-tool".into())]);
    }
}
