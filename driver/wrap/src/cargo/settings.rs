//! Resolves the user's Cargo settings. `--config` arguments take precedence over environment
//! variables, and those over configuration files.

use super::tables::{Table, look_up, strings};
use cargo_config2::{Config, ResolveOptions};
use cargo_platform::{Cfg, CfgExpr};
use pgokit_cmdline::CargoCall;
use pgokit_objfile::Arch;
use pgokit_system::process;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

pub struct UserSettings<'a> {
    call: &'a CargoCall<'a>,
    variables: &'a BTreeMap<OsString, OsString>,
    arguments: Vec<Table>,
    files: Vec<Table>,
    /// The settings from environment variables and configuration files, without included ones.
    config: Option<Config>,
}

impl<'a> UserSettings<'a> {
    pub fn read(call: &'a CargoCall, variables: &'a BTreeMap<OsString, OsString>) -> Self {
        let options =
            ResolveOptions::default().env(variables.clone()).host_triple(Arch::HOST.triple());
        let config =
            Config::load_with_options(std::env::current_dir().unwrap_or_default(), options).ok();
        Self {
            call,
            variables,
            arguments: Table::of_arguments(call),
            files: Table::of_files(),
            config,
        }
    }

    /// The tables that may decide a key, in order of precedence. Its variable overrides the files.
    fn tables_for(&self, key: &[&str]) -> impl Iterator<Item = &Table> + use<'_> {
        let variable = format!("CARGO_{}", key.join("_").to_uppercase().replace(['-', '.'], "_"));
        let is_overridden = self.variables.contains_key(OsStr::new(&variable));
        self.arguments.iter().chain(if is_overridden { &[][..] } else { &self.files })
    }

    /// The targets that the call builds for.
    pub fn triples(&self) -> Vec<String> {
        let mut named = self.call.values("--target");
        if named.is_empty() {
            let key = ["build", "target"];
            let set = self.tables_for(&key).find_map(|it| look_up(&it.table, &key));
            named = set.map_or(Vec::new(), strings);
        }
        let triples =
            self.config.as_ref().and_then(|config| config.build_target_for_config(named).ok());
        triples.into_iter().flatten().map(|triple| triple.triple().to_owned()).collect()
    }

    pub fn rustc_wrapper(&self) -> Option<OsString> {
        let key = ["build", "rustc-wrapper"];
        (self.variables.get(OsStr::new("RUSTC_WRAPPER")).cloned())
            .or_else(|| self.tables_for(&key).find_map(|it| it.command(&key)?.pop()))
            .or_else(|| Some(self.config.as_ref()?.build.rustc_wrapper.clone()?.into()))
    }

    pub fn has_linker_argument(&self, triple: &str) -> bool {
        self.arguments.iter().any(|it| it.command(&["target", triple, "linker"]).is_some())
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
        let key = ["target", triple, key];
        self.tables_for(&key).find_map(|it| it.command(&key))
    }

    /// Looks the key up in a table such as `target.'cfg(unix)'`.
    fn by_cfg(&self, triple: &str, key: &str) -> Option<Vec<OsString>> {
        self.arguments.iter().chain(&self.files).find_map(|argument| {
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
