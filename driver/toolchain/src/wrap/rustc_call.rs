//! Reads a rustc command line.

use super::options::LlvmOptions;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const LONG_WITH_VALUE: &[&str] = &[
    "--allow",
    "--cap-lints",
    "--cfg",
    "--check-cfg",
    "--codegen",
    "--color",
    "--crate-name",
    "--crate-type",
    "--deny",
    "--diagnostic-width",
    "--edition",
    "--emit",
    "--error-format",
    "--explain",
    "--extern",
    "--forbid",
    "--force-warn",
    "--json",
    "--out-dir",
    "--print",
    "--remap-path-prefix",
    "--remap-path-scope",
    "--sysroot",
    "--target",
    "--warn",
];
const SHORT_WITH_VALUE: &[&str] = &["-A", "-C", "-D", "-F", "-L", "-W", "-Z", "-l", "-o"];

#[derive(Debug, Default)]
pub struct RustcCall {
    pub input: Option<PathBuf>,
    /// Each option with its value, which is empty for a switch.
    options: Vec<(String, String)>,
}

impl RustcCall {
    /// `arguments` have their response files expanded. rustc takes only UTF-8.
    pub fn parse(arguments: &[OsString]) -> Self {
        let mut call = Self::default();
        let mut words = arguments.iter().map(|word| word.to_string_lossy().into_owned());
        while let Some(word) = words.next() {
            let short =
                SHORT_WITH_VALUE.iter().find_map(|flag| Some((*flag, word.strip_prefix(flag)?)));
            let (name, value) =
                match short.or_else(|| word.split_once('=').filter(|_| word.starts_with("--"))) {
                    Some((name, value)) if !value.is_empty() => (name, value.to_owned()),
                    _ if short.is_some() || LONG_WITH_VALUE.contains(&&*word) => {
                        (&*word, words.next().unwrap_or_default())
                    }
                    _ if word.starts_with('-') && word != "-" => (&*word, String::new()),
                    _ => {
                        call.input = Some(word.into());
                        continue;
                    }
                };
            call.options.push((if name == "--codegen" { "-C" } else { name }.to_owned(), value));
        }
        call
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.options.iter().filter(move |(found, _)| found == name).map(|(_, value)| &**value)
    }

    fn listed(&self, name: &str) -> Vec<&str> {
        self.values(name).flat_map(|list| list.split(',')).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.values(name).next().is_some()
    }

    /// The last value of a `-C` or `-Z` setting.
    pub fn setting(&self, group: &str, key: &str) -> Option<&str> {
        let pairs = self.values(group).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.filter(|(found, _)| found.replace('_', "-") == key).map(|(_, value)| value).last()
    }

    pub fn llvm_options(&self) -> LlvmOptions {
        let lists = self.values("-C").filter_map(|pair| pair.split_once('='));
        let lists = lists.filter(|(key, _)| key.replace('_', "-") == "llvm-args");
        LlvmOptions(lists.flat_map(|(_, list)| list.split_whitespace()).map(String::from).collect())
    }

    /// Whether this very call takes each module all the way to machine code, through the pipeline
    /// that ends optimized builds. The only ThinLTO is then that among the crate's own units.
    pub fn optimizes_to_the_end(&self) -> bool {
        let is_optimized =
            self.setting("-C", "opt-level").map_or(self.has("-O"), |level| level != "0");
        is_optimized
            && ["lto", "linker-plugin-lto"].iter().all(|key| self.setting("-C", key).is_none())
            && !self.has("-Z")
    }

    fn emits(&self, kinds: &[&str]) -> bool {
        let asked = self.listed("--emit");
        asked.is_empty()
            || asked.iter().any(|kind| kinds.contains(&kind.split('=').next().unwrap_or(kind)))
    }

    pub fn generates_code(&self) -> bool {
        let only_prints = self
            .values("--print")
            .any(|what| !what.starts_with("native-static-libs") && !what.starts_with("link-args"));
        self.input.is_some()
            && !only_prints
            && self.emits(&["link", "obj", "asm", "llvm-ir", "llvm-bc"])
    }

    /// Without `--crate-type` an attribute may decide; flags for the linker then do no harm.
    pub fn crate_types(&self) -> Vec<&str> {
        let listed = self.listed("--crate-type");
        if listed.is_empty() || self.has("--test") { vec!["bin"] } else { listed }
    }

    pub fn links(&self) -> bool {
        self.emits(&["link"]) && self.crate_types().iter().any(|kind| is_linked(kind))
    }

    pub fn makes_static_library(&self) -> bool {
        self.emits(&["link"]) && self.crate_types().contains(&"staticlib")
    }

    /// Whether it can run twice, which it cannot if it reads standard input.
    pub fn can_be_repeated(&self) -> bool {
        self.input.as_deref() != Some(Path::new("-"))
    }

    /// The argument that hands `flag` to the linker, whether or not a C compiler drives that.
    pub fn for_linker(&self, flag: &str) -> String {
        let flavor = self.setting("-C", "linker-flavor");
        let name =
            flavor.or(self.setting("-C", "linker")).map_or("cc", pgokit_system::files::file_name);
        let is_bare =
            name.rsplit('-').next().is_some_and(|last| ["ld", "lld", "ld.lld"].contains(&last));
        format!("-Clink-arg={}{flag}", if is_bare { "" } else { "-Wl," })
    }

    /// Whether this crate runs during the build, and never as part of the program.
    pub fn serves_the_build(&self) -> bool {
        let types = self.crate_types();
        let is_script = self.values("--crate-name").any(|name| name.starts_with("build_script_"));
        // What Cargo passes for the libraries of build scripts in a release build.
        let is_unoptimized_release = self.setting("-C", "opt-level").is_none()
            && self.setting("-C", "debug-assertions") == Some("off")
            && self.setting("-C", "metadata").is_some()
            && !self.has("--target")
            && types == ["lib"];
        let is_marked =
            self.setting("-C", "codegen-units") == Some(crate::cargo::HOST_CODEGEN_UNITS);
        is_script || types.contains(&"proc-macro") || is_unoptimized_release || is_marked
    }

    /// Each crate type with the file that is written for it.
    pub fn outputs(&self) -> Vec<(&str, PathBuf)> {
        let stem =
            self.input.as_deref().and_then(Path::file_stem).map(|stem| stem.to_string_lossy());
        let name = self.values("--crate-name").last().or(stem.as_deref()).unwrap_or_default();
        let extra = self.setting("-C", "extra-filename").unwrap_or_default();
        let library = |extension| format!("lib{}{extra}.{extension}", name.replace('-', "_"));
        let folder = Path::new(self.values("--out-dir").last().unwrap_or_default());
        let emitted = self.listed("--emit").into_iter().find_map(|kind| kind.strip_prefix("link="));
        let file = |kind| match (emitted.or(self.values("-o").last()), kind) {
            (Some(output), _) => PathBuf::from(output),
            (None, "bin") => folder.join(format!("{name}{extra}")),
            (None, "staticlib") => folder.join(library("a")),
            (None, "lib" | "rlib") => folder.join(library("rlib")),
            (None, _) => folder.join(library("so")),
        };
        self.crate_types().into_iter().map(|kind| (kind, file(kind))).collect()
    }
}

pub fn is_linked(crate_type: &str) -> bool {
    matches!(crate_type, "bin" | "cdylib" | "dylib" | "proc-macro")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> RustcCall {
        RustcCall::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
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
            [("lib", "d/liba-1.rlib".into()), ("cdylib", "d/liba-1.so".into())]
        );
        assert_eq!(parse("-O my-tool.rs").outputs(), [("bin", "my-tool".into())]);
    }
}
