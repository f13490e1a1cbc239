//! What pgokit does when a compiler's driver calls it in the place of the linker.

use crate::call::Call;
use crate::config::StageConfig;
use crate::launch::{Launch, exit_code};
use crate::link_hook::{JOB_FILE, LinkJob};
use crate::remote::Distcc;
use anyhow::{Context, Result};
use pgokit_link::{Allocator, Edit, ImportLimit, Link, ThinLto, Workers};
use pgokit_objfile::{names, strippable};
use pgokit_plan::allocator::refusal;
use pgokit_protocol::build_log::Event;
use pgokit_system::files;
use pgokit_toolchain::{Cache, Embedded, Notify};
use pgokit_transforms::Transform;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// `called` is the path by which pgokit was started. Returns the exit code.
pub fn run(embedded: Embedded, called: &Path, words: &[OsString], notify: Notify) -> Result<u8> {
    let folder = called.parent().unwrap_or(called);
    let (job, config) = (files::load_json::<LinkJob>(&folder.join(JOB_FILE))
        .zip(folder.parent().and_then(StageConfig::in_folder)))
    .context("the build that this link belongs to has ended; run the link again")?;
    let (linker, arguments) = match &job.linker {
        Some(linker) => (&**linker, words),
        None => {
            let (tool, arguments) = words.split_first().context("gcc named no program to run")?;
            if files::file_name(tool) != "collect2" {
                let mut launch = Launch::new(tool);
                launch.command.args(arguments);
                return launch.exec_or_run(None, notify);
            }
            (Path::new(tool), arguments)
        }
    };
    let cache = Cache::at(embedded, config.cache.0.clone());
    let call = Call { cache: &cache, config: &config };
    // A log that cannot be written fails the call at its next event.
    let remark = &|remark: &str| drop(config.log(&Event::Remark(remark.to_owned())));
    let allocator = job.hook.allocator.as_ref();
    let distcc = Distcc::of_build(&config);
    let on_worker = |command: &Command, inputs: &[PathBuf]| {
        let object = distcc.as_ref()?.run_backend(command, inputs, &cache, &config);
        object.map_err(|cause| Distcc::log_failure(&config, &cause)).ok()
    };
    let lto = ThinLto {
        results_key: &config.stage.results_key,
        fresh: job.compile.as_ref().map(|compile| (folder, compile)),
        limit: match config.stage.recipe.has(Transform::FullLto) {
            true => ImportLimit::WHOLE_PROGRAM,
            false => ImportLimit::USUAL,
        },
        shared: &config.backends,
        backend: &|compile| call.backend(compile),
        workers: distcc.as_ref().map(|it| Workers { slots: it.slots(), compile: &on_worker }),
        fast_paths: allocator.and_then(|files| files.fast_paths.as_ref()),
        remark,
    };
    let link = Link {
        linker,
        arguments,
        scratch: folder,
        edit: job.hook.renames_block_maps.then_some(with_renamed_block_maps as Edit),
        allocator: allocator.map(|files| Allocator {
            malloc: &files.malloc,
            new: files.new.as_deref(),
            is_another_in_profile: config.stage.has_own_allocator,
        }),
        without_allocator: &|program, cause| remark(&refusal(program, cause)),
        lto: job.hook.does_lto.then_some(lto),
    };
    link.run().map(exit_code)
}

fn with_renamed_block_maps(object: &[u8]) -> Option<Vec<u8>> {
    let mut copy = object.to_vec();
    strippable::rename(&mut copy, &[names::BLOCK_MAP]).then_some(copy)
}
