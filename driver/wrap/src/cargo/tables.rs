//! Reads the TOML tables of Cargo's configuration, with the files that they include.

use pgokit_cmdline::CargoCall;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// More are taken for a cycle, which Cargo will report.
const MAX_TABLES: usize = 256;

/// One `--config` argument or configuration file.
pub struct Table {
    pub table: toml::Value,
    /// The folder that its relative paths start from.
    base: PathBuf,
}

impl Table {
    /// In order of precedence, which is last to first. One that cannot be parsed is skipped, since
    /// Cargo will report it.
    pub fn of_arguments(call: &CargoCall) -> Vec<Self> {
        let (here, mut tables) = (std::env::current_dir().unwrap_or_default(), Vec::new());
        for value in call.values("--config").into_iter().rev() {
            match here.join(value).is_file() {
                true => Self::add_file(&mut tables, &here.join(value)),
                false => Self::add(&mut tables, value, here.clone(), &here),
            }
        }
        tables
    }

    /// Those of the configuration files for the current folder, in order of precedence.
    pub fn of_files() -> Vec<Self> {
        let (here, mut tables) = (std::env::current_dir().unwrap_or_default(), Vec::new());
        cargo_config2::Walk::new(&here).for_each(|file| Self::add_file(&mut tables, &file));
        tables
    }

    fn add_file(tables: &mut Vec<Self>, file: &Path) {
        if let (Ok(text), Some(folder)) = (std::fs::read_to_string(file), file.parent()) {
            Self::add(tables, &text, folder.parent().unwrap_or(folder).into(), folder);
        }
    }

    /// Adds a table and those that it includes from `folder`. It overrides them, and each of them
    /// overrides those before it.
    fn add(tables: &mut Vec<Self>, text: &str, base: PathBuf, folder: &Path) {
        let Ok(table) = toml::from_str::<toml::Value>(text) else { return };
        let listed = table.get("include").and_then(toml::Value::as_array).into_iter().flatten();
        let names = listed.filter_map(|item| item.get("path").unwrap_or(item).as_str());
        let included = Vec::from_iter(names.rev().map(|name| folder.join(name)));
        tables.push(Self { table, base });
        for file in included {
            if tables.len() < MAX_TABLES {
                Self::add_file(tables, &file);
            }
        }
    }

    /// A program with its arguments, from a string or a list.
    pub fn command(&self, key: &[&str]) -> Option<Vec<OsString>> {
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

pub fn strings(value: &toml::Value) -> Vec<&str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(toml::Value::as_str).collect()
}
