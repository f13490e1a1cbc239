//! The linker that stands for a stage.
//!
//! Cargo does not see what a wrapper adds, but it does rebuild when the linker changes, and keeps
//! the linker out of symbol names. So it is told of a script in the stage's folder, which the
//! wrapper replaces with the user's own linker. Only rustdoc, which no wrapper reaches, runs the
//! script, and so its doctests get the runtime.

use crate::kit::Kit;
use crate::passes::Passes;
use crate::stage::Stage;
use anyhow::Result;
use pgokit_system::files::{self, AnyPath};
use pgokit_system::process::SESSION_VARIABLE;
use pgokit_system::text::shell_word_bytes;
use std::path::{Path, PathBuf};

const FOLDER: &str = "pgokit-linker";
/// Beside the script: the user's linker, or null.
const NOTE: &str = "linker.json";

pub fn variable(triple: &str) -> String {
    format!("CARGO_TARGET_{}_LINKER", triple.to_uppercase().replace(['-', '.'], "_"))
}

/// For `--config`.
pub fn setting(triple: &str, linker: &Path) -> String {
    let [triple, linker] = [triple, &linker.to_string_lossy()].map(toml::Value::from);
    format!("target.{triple}.linker={linker}")
}

/// Crates are compiled otherwise if all go into programs, so that is part of the path too.
pub fn stand_in(
    kit: &Kit,
    stage: &Stage,
    triple: &str,
    users: Option<PathBuf>,
    only_programs: bool,
) -> Result<PathBuf> {
    let key = files::digest([format!("{triple} {users:?} {only_programs}")]);
    let real = users.clone().unwrap_or_else(|| "cc".into());
    // rustc goes by a linker's name in choosing its arguments.
    let path = stage.folder.join(key).join(FOLDER).join(real.file_name().unwrap_or_default());
    if !path.exists() {
        let mut words =
            vec![shell_word_bytes(files::which(&real).unwrap_or(real).as_ref()), b"\"$@\"".into()];
        let needs_runtime = stage.counts() && stage.passes != Passes::Compiler;
        if let Some(runtime) = kit.runtime_for_triple(triple).filter(|_| needs_runtime) {
            words.push(shell_word_bytes(runtime.archive()?.as_ref()));
            words.extend(runtime.asking_for_its_needs()?.into_iter().map(String::into_bytes));
        }
        let head = format!("#!/bin/sh\nunset {SESSION_VARIABLE}\nexec ");
        let script = [head.as_bytes(), &words.join(&b' '), b"\n"].concat();
        files::store(&path.with_file_name(NOTE), &users.map(AnyPath))?;
        files::write_with_mode(&path, &script, 0o777)?;
    }
    Ok(path)
}

pub fn is_stand_in(linker: &Path) -> bool {
    linker.parent().is_some_and(|folder| folder.ends_with(FOLDER))
}

/// If `linker` is one of ours: the user's, which is `None` for rustc's default.
pub fn behind(linker: &Path) -> Option<Option<PathBuf>> {
    let users = || files::recall::<AnyPath>(&linker.with_file_name(NOTE)).map(|path| path.0);
    is_stand_in(linker).then(users)
}
