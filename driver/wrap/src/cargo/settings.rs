//! Resolves the user's Cargo settings. `--config` arguments take precedence over environment
//! variables, and those over configuration files.

use cargo_config2::{Config, ResolveOptions};
use cargo_platform::{Cfg, CfgExpr};
use pgokit_cmdline::CargoCall;
use pgokit_objfile::Arch;
use pgokit_system::process;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

/// One `--config` argument.
pub struct Argument {
    pub table: toml::Value,
    /// The folder that its relative paths start from.
    base: PathBuf,
}

impl Argument {
    /// In order of precedence, which is last to first. One that cannot be parsed is skipped, since
    /// Cargo will report it.
    pub fn all(call: &CargoCall) -> Vec<Self> {
        call.values("--config").into_iter().rev().filter_map(Self::read).collect()
    }

    fn read(value: &str) -> Option<Self> {
        let (text, base) = match std::fs::read_to_string(value) {
            Ok(text) => (text, std::path::absolute(value).ok()?.parent()?.join("..")),
            Err(_) => (value.to_owned(), std::env::current_dir().ok()?),
        };
        Some(Self { table: toml::from_str(&text).ok()?, base })
    }

    /// A program with its arguments, from a string or a list.
    fn command(&self, key: &[&str]) -> Option<Vec<OsString>> {
        let words = match look_up(&self.table, key)? {
            toml::Value::String(line) if key.last() == Some(&"runner") => {
                line.split_whitespace().collect()
            }
            value => strings(value),
        };
        let (program, arguments) = words.split_first()?;
        let program = if program.contains('/') { self.base.join(program) } else { program.into() };
        Some([program.into()].into_iter().chain(arguments.iter().map(OsString::from)).collect())
    }
}

pub fn look_up<'a>(table: &'a toml::Value, key: &[&str]) -> Option<&'a toml::Value> {
    key.iter().try_fold(table, |table, part| table.get(part))
}

fn strings(value: &toml::Value) -> Vec<&str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(toml::Value::as_str).collect()
}

pub struct UserSettings<'a> {
    call: &'a CargoCall<'a>,
    variables: &'a BTreeMap<OsString, OsString>,
    arguments: Vec<Argument>,
    /// The settings from environment variables and configuration files.
    config: Option<Config>,
}

impl<'a> UserSettings<'a> {
    pub fn read(call: &'a CargoCall, variables: &'a BTreeMap<OsString, OsString>) -> Self {
        let options =
            ResolveOptions::default().env(variables.clone()).host_triple(Arch::HOST.triple());
        let config =
            Config::load_with_options(std::env::current_dir().unwrap_or_default(), options).ok();
        Self { call, variables, arguments: Argument::all(call), config }
    }

    /// The targets that the call builds for.
    pub fn triples(&self) -> Vec<String> {
        let mut named = self.call.values("--target");
        if named.is_empty() {
            let set = self.arguments.iter().find_map(|it| look_up(&it.table, &["build", "target"]));
            named = set.map_or(Vec::new(), strings);
        }
        let triples =
            self.config.as_ref().and_then(|config| config.build_target_for_config(named).ok());
        triples.into_iter().flatten().map(|triple| triple.triple().to_owned()).collect()
    }

    pub fn rustc_wrapper(&self) -> Option<OsString> {
        let key = ["build", "rustc-wrapper"];
        (self.variables.get(OsStr::new("RUSTC_WRAPPER")).cloned())
            .or_else(|| self.arguments.iter().find_map(|it| it.command(&key)?.pop()))
            .or_else(|| Some(self.config.as_ref()?.build.rustc_wrapper.clone()?.into()))
    }

    pub fn has_linker_argument(&self, triple: &str) -> bool {
        self.by_triple(triple, "linker").is_some()
    }

    pub fn linker(&self, triple: &str) -> Option<PathBuf> {
        let program = |mut command: Vec<OsString>| command.pop().map(PathBuf::from);
        (self.by_triple(triple, "linker").and_then(program))
            .or_else(|| self.config.as_ref()?.linker(triple).ok()?)
            .or_else(|| self.by_cfg(triple, "linker").and_then(program))
    }

    pub fn runner(&self, triple: &str) -> Option<Vec<OsString>> {
        let from_config = || {
            let runner = self.config.as_ref()?.runner(triple).ok()??;
            Some([runner.path.into()].into_iter().chain(runner.args).collect())
        };
        self.by_triple(triple, "runner")
            .or_else(from_config)
            .or_else(|| self.by_cfg(triple, "runner"))
    }

    fn by_triple(&self, triple: &str, key: &str) -> Option<Vec<OsString>> {
        self.arguments.iter().find_map(|it| it.command(&["target", triple, key]))
    }

    /// Looks the key up in a table such as `target.'cfg(unix)'`.
    fn by_cfg(&self, triple: &str, key: &str) -> Option<Vec<OsString>> {
        self.arguments.iter().find_map(|argument| {
            let mut conditions = argument.table.get("target")?.as_table()?.keys();
            conditions.find_map(|condition| {
                let command = argument.command(&["target", condition, key])?;
                CfgExpr::matches_key(condition, &cfgs_of(triple)).then_some(command)
            })
        })
    }
}

fn cfgs_of(triple: &str) -> Vec<Cfg> {
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let printed = process::run(Command::new(rustc).args(["--print=cfg", "--target", triple]));
    let printed = printed.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&printed).lines().flat_map(str::parse).collect()
}
