//! Makes Bazel build with a stage, without a change to the workspace.
//!
//! Its actions get the hook and a sealed stage in their environment, which is part of their keys. So
//! Bazel rebuilds exactly when the stage changes. Tools that run during the build have an
//! environment of their own, and stay plain.

use crate::config::StageConfig;
use crate::launch::Launch;
use crate::sealed;
use anyhow::{Context, Result};
use pgokit_cmdline::BazelCall;
use pgokit_protocol::build_log::Event;
use pgokit_system::files;
use pgokit_system::process::{BUILD_VARIABLE, joined};
use pgokit_toolchain::{Cache, HOOK_FILE, preloadable_path};
use std::ffi::OsString;
use std::path::PathBuf;

const EVENTS_OPTION: &str = "--build_event_json_file";
/// Those flags of Bazel's default toolchain that also apply to library code.
const LIBRARY_FLAGS: [&str; 2] = ["-fstack-protector", "-fno-omit-frame-pointer"];

/// Adds the arguments to `launch`, with the options that the stage needs.
pub fn complete(
    launch: &mut Launch,
    cache: &Cache,
    config: &StageConfig,
    arguments: &[OsString],
) -> Result<()> {
    let clang = config.clang.as_ref().context("Bazel needs a clang; install one, or set CC")?;
    // The default toolchain follows `CC`, and remembers its path.
    launch.command.env("CC", &*clang.path);
    let Some(call) = BazelCall::new(arguments) else {
        launch.command.args(arguments);
        return Ok(());
    };
    config.log(&Event::TracksStage)?;
    let mut options = Vec::new();
    if config.stage.settings.is_some() {
        let sealed =
            sealed::seal(cache, &config.stage, clang, &LIBRARY_FLAGS, &config.stage.folder)?;
        let hook = preloadable_path(&sealed.folder)?.join(HOOK_FILE);
        options.extend([
            joined("--action_env=LD_PRELOAD=", hook),
            joined(&format!("--action_env={BUILD_VARIABLE}="), &*sealed.folder),
            // Up to version 8, the rules that probe the compiler inherit those two.
            "--repo_env=LD_PRELOAD=".into(),
            format!("--repo_env={BUILD_VARIABLE}=").into(),
            // The sandbox may have a `/tmp` of its own.
            joined("--sandbox_add_mount_pair=", &*sealed.folder),
        ]);
    }
    if call.tests()
        && let Some(folder) = raw_folder(config)
    {
        files::create_folder(&folder)?;
        options.extend(["--test_env=LLVM_PROFILE_FILE", "--nocache_test_results"].map(Into::into));
        options.push(joined("--sandbox_writable_path=", folder));
    }
    let own = || config.folder.join(format!("bazel-events-{}.json", std::process::id()));
    let events = call.value(EVENTS_OPTION).map_or_else(own, PathBuf::from);
    options.push(joined(&format!("{EVENTS_OPTION}="), &events));
    launch.command.args(call.with_options(options));
    launch.bazel_events = Some(events);
    Ok(())
}

/// Where the programs of this stage write their counts, if they have any.
fn raw_folder(config: &StageConfig) -> Option<PathBuf> {
    let settings = config.stage.settings.as_ref()?.instrumentation()?;
    match std::env::var_os("LLVM_PROFILE_FILE").map(PathBuf::from) {
        Some(pattern) if pattern.starts_with("/dev") => None,
        Some(pattern) => std::path::absolute(pattern).ok()?.parent().map(PathBuf::from),
        None => settings.raw_dir.clone().map(|folder| folder.0),
    }
}
