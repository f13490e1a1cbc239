//! What pgokit does when a compiler's driver calls it in the place of the linker.

use super::call::Call;
use super::launch::{Launch, exit_code};
use super::link_hook::LinkHook;
use super::{clang, gold};
use crate::brief::Brief;
use crate::kit::{Embedded, Kit};
use crate::recipe::Tuning;
use crate::toolchain::Notify;
use anyhow::{Context, Result};
use pgokit_link::{Edit, ImportLimit, Link, ThinLto};
use pgokit_system::files;
use std::ffi::OsString;
use std::path::Path;

/// `called` is the path by which pgokit was started. Returns the exit code.
pub fn run(embedded: Embedded, called: &Path, words: &[OsString], notify: Notify) -> Result<u8> {
    let folder = called.parent().unwrap_or(called);
    let (hook, brief) = (LinkHook::read(folder).zip(folder.parent().and_then(Brief::in_folder)))
        .context("the build that this link belongs to has ended; run the link again")?;
    let (linker, arguments) = match &hook.linker {
        Some(linker) => (&**linker, words),
        None => {
            let (tool, arguments) = words.split_first().context("gcc named no program to run")?;
            if files::file_name(tool) != "collect2" {
                let mut launch = Launch::new(tool);
                launch.command.args(arguments);
                return launch.hand_over(None, notify);
            }
            (Path::new(tool), arguments)
        }
    };
    let kit = Kit { embedded, cache: brief.cache.0.clone() };
    let call = Call { kit: &kit, brief: &brief };
    let shared = brief.folder.join("lto");
    let lto = ThinLto {
        stage: brief.stage.key(),
        fresh: hook.compile.as_ref().map(|compile| (folder, compile)),
        limit: match brief.stage.recipe.has(Tuning::FullLto) {
            true => ImportLimit::WHOLE_PROGRAM,
            false => ImportLimit::USUAL,
        },
        shared: &shared,
        backend: &|compile| clang::backend(&call, compile),
        remark: &|remark| call.remark(remark),
    };
    let link = Link {
        linker,
        arguments,
        scratch: folder,
        edit: hook.renames_block_maps.then_some(gold::with_renamed_block_maps as Edit),
        lto: hook.has_lto.then_some(lto),
    };
    link.run().map(exit_code)
}
