//! What pgokit does when distccd starts it in the place of a compiler.

use super::task::Task;
pub use super::task::WORK_ARGUMENT;
use crate::compiled::Compiled;
use anyhow::{Context, Result, anyhow, bail, ensure};
use pgokit_cmdline::Role;
use pgokit_objfile::contents;
use pgokit_plan::Compiler;
use pgokit_protocol::settings::PLUGIN_FILE;
use pgokit_system::{files, text};
use pgokit_toolchain::{Cache, Embedded, compiler};
use std::ffi::OsString;
use std::path::{Component, Path};
use std::process::Command;

const OBJECT_FILE: &str = "object.o";

/// A failure goes back in the answer, since distcc stops using a worker whose compiler fails.
pub fn run(embedded: Embedded, arguments: &[OsString]) -> Result<u8> {
    let [_, request, _, answer] = arguments else { bail!("only distcc starts pgokit this way") };
    let result = compile(embedded, request.as_ref()).map_err(|cause| format!("{cause:#}"));
    std::fs::write(answer, postcard::to_stdvec(&result)?).context("cannot write the answer")?;
    Ok(0)
}

fn compile(embedded: Embedded, request: &Path) -> Result<Compiled> {
    let (request, scratch) = (files::read(request)?, files::temp_dir()?);
    let (identity, rest) = postcard::take_from_bytes::<String>(&request)?;
    ensure!(
        identity == Cache::at(embedded, scratch.path().into()).identity(),
        "a worker has another version of pgokit; install this one there"
    );
    let task: Task = postcard::from_bytes(rest)?;
    for (name, content) in &task.bundle.files {
        // distccd limits what a client may run, so a task brings only data.
        let stays_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(
            stays_inside && !contents::is_elf(content),
            "a worker takes no {}, since it is not data",
            name.display()
        );
        files::write_once(&scratch.path().join(name), content)?;
    }
    files::write(&scratch.path().join(PLUGIN_FILE), embedded.passes.bytes)?;
    let mut command = Command::new(&*same_clang(&task.clang)?.path);
    command.args(task.arguments.iter().map(|word| word.as_os_str())).args(["-o", OBJECT_FILE]);
    Compiled::by(command.current_dir(&scratch), &scratch.path().join(OBJECT_FILE))?.map_err(
        |output| anyhow!("a worker's clang failed: {}", text::last_lines(&output.stderr, 2)),
    )
}

fn same_clang(clients: &Compiler) -> Result<Compiler> {
    let plain = if clients.name().contains("++") { "clang++" } else { "clang" };
    let names = [clients.name().to_owned(), format!("{plain}-{}", clients.llvm), plain.to_owned()];
    let clangs = names.iter().filter(|name| Role::of(name) == Some(Role::Clang));
    let mut installed = clangs.filter_map(|name| compiler::identify(name.as_ref()).ok());
    installed
        .find(|clang| clang.version == clients.version)
        .with_context(|| format!("a worker's PATH lacks {}; install it there", clients.version))
}
