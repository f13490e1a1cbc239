//! Prepares the folder of a stage in the cache: its profile, and the plugin with its settings.

use crate::cache::{Cache, PRELOAD_FILE};
use crate::profile::{self, InputProfile};
use anyhow::{Context, Result};
use pgokit_bolt::Layout;
use pgokit_plan::{BoltStep, Passes, Stage};
use pgokit_profdata::{Format, IndexedProfile, Profile};
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::settings::{
    self, Counters, InstrumentSettings, PLUGIN_FILE, ProfileUseSettings, Settings,
};
use pgokit_system::files::{self, AnyPath};
use pgokit_transforms::Transform;
use pgokit_transforms::recipe::Recipe;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Stages hold copies of profiles, so those that nothing has used for this long are removed.
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Describes a stage. Its content is unique to the stage, and its modification time tells when the
/// stage was last used.
pub const DESCRIPTION_FILE: &str = "stage.json";
const PROFILE_FILE: &str = "profile.profdata";
const SAMPLES_FILE: &str = "samples.bin";
const LAYOUTS_FILE: &str = "layouts.json";

pub enum Mode<'a> {
    /// The same compilers with nothing added, for a baseline.
    Plain,
    /// The same with line tables, to be sampled.
    ForSampling,
    Instrument(InstrumentMode<'a>),
    ProfileUse(ProfileUseMode<'a>),
}

#[derive(Clone, Copy, Default)]
pub struct InstrumentMode<'a> {
    pub raw_dir: Option<&'a Path>,
    pub message_file: Option<&'a Path>,
    pub counters: Counters,
    /// Whether sources within the project are named by paths relative to the project's folder.
    pub relative_names: bool,
    /// Whether to count what `inline-std` needs. The profile then has more functions than stock's.
    pub copies_standard_library: bool,
}

#[derive(Clone, Copy)]
pub struct ProfileUseMode<'a> {
    pub profile: &'a InputProfile,
    pub exact: bool,
    pub partial: bool,
    pub explain: bool,
    /// Whether the build's reports are to have what `--export` writes.
    pub exports: bool,
    pub recipe: &'a Recipe,
    /// Makes this the instrumented build of context-sensitive PGO.
    pub cs_instrumentation: Option<InstrumentMode<'a>>,
    /// As in [`InstrumentMode`].
    pub relative_names: bool,
    pub bolt: Option<BoltMode<'a>>,
}

/// What BOLT does after each link.
#[derive(Clone, Copy)]
pub enum BoltMode<'a> {
    /// Instruments the programs of these names, to write their counts into this folder.
    Instrument(&'a [String], &'a Path),
    Optimize(&'a [Layout]),
}

pub fn prepare(cache: &Cache, mode: &Mode, passes: Passes) -> Result<Stage> {
    let here = AnyPath(std::env::current_dir().context("cannot find the current folder")?);
    let (mut stage, mut profile, mut layouts) =
        (Stage { passes, ..Stage::default() }, None, &[][..]);
    match mode {
        Mode::Plain => {}
        Mode::ForSampling => stage.is_for_sampling = true,
        Mode::Instrument(mode) => {
            stage.names_relative_to = mode.relative_names.then_some(here);
            stage.copies_standard_library = mode.copies_standard_library;
        }
        Mode::ProfileUse(mode) => {
            profile = Some(mode.profile);
            stage.names_relative_to = mode.relative_names.then_some(here);
            stage.recipe = mode.recipe.clone();
            stage.copies_standard_library =
                mode.recipe.has(Transform::InlineStd) && mode.profile.samples.is_none();
            stage.has_own_allocator = mode.profile.shows_an_allocator();
            stage.profile_version = mode.profile.version;
            stage.has_cs_counts = mode.profile.has_cs_counts;
            stage.bolt = mode.bolt.map(|bolt| match bolt {
                BoltMode::Instrument(programs, folder) => BoltStep {
                    programs: programs.to_vec(),
                    counts_folder: Some(AnyPath(folder.into())),
                },
                BoltMode::Optimize(given) => {
                    layouts = given;
                    let programs = given.iter().map(|layout| layout.program.clone()).collect();
                    BoltStep { programs, counts_folder: None }
                }
            });
        }
    }
    let layouts = serde_json::to_vec(layouts)?;
    let (recipe, mut settings) = (&stage.recipe, settings_in(Path::new(""), mode)?);
    if let Some(Settings::ProfileUse(settings)) = &mut settings {
        settings.transforms = recipe.without_link_steps().names();
    }
    let options = (
        &settings,
        passes,
        stage.copies_standard_library,
        stage.is_for_sampling,
        recipe.has_safeguards(),
    );
    let digest = profile.map(InputProfile::digest);
    let of_objects = (options, (digest, cache.identity()));
    // A module reports only which of the regular records it has used.
    let unreported = if stage.has_cs_counts { digest } else { None };
    stage.results_key =
        files::digest([serde_json::to_vec(&(options, unreported, cache.identity()))?]);
    stage.objects_key = files::digest([serde_json::to_vec(&of_objects)?]);
    let description =
        serde_json::to_vec(&(of_objects, recipe, &stage.bolt, files::digest([&layouts])))?;
    let stages = cache.folder.join("stages");
    stage.folder = AnyPath(stages.join(files::digest([&description])));
    stage.settings = settings_in(&stage.folder, mode)?;
    if files::touch(&stage.folder.join(DESCRIPTION_FILE)).is_err() {
        remove_unused(&stages);
        files::write_once(&stage.folder.join(LAYOUTS_FILE), &layouts)?;
        if let Some(profile) = profile {
            files::write_once(&stage.folder.join(PROFILE_FILE), profile.indexed_bytes())?;
            if let Some(samples) = &profile.samples {
                files::write_once(&stage.folder.join(SAMPLES_FILE), &samples.functions)?;
            }
            if stage.recipe.has(Transform::OrderFunctions) {
                files::write_once(&stage.order_file(), &profile.symbols_hottest_first())?;
            }
        }
        files::write(&stage.folder.join(DESCRIPTION_FILE), &description)?;
    }
    Ok(stage)
}

/// The files that [`prepare`] has put in the stage's folder.
pub fn files_of(stage: &Stage) -> impl Iterator<Item = PathBuf> {
    let files = [PROFILE_FILE, SAMPLES_FILE, LAYOUTS_FILE].map(|name| stage.folder.join(name));
    files.into_iter().chain([stage.order_file()]).filter(|file| file.exists())
}

/// Whether the stage's profile has the records that a module was compiled with.
pub fn has_records_of(stage: &Stage, module: &ModuleReport) -> bool {
    let profile = IndexedProfile::open(stage.folder.join(PROFILE_FILE));
    profile.is_ok_and(|profile| profile::has_records_of(&profile, module))
}

/// BOLT's counts, for a stage in which BOLT optimizes.
pub fn layouts(stage: &Stage) -> Result<Vec<Layout>> {
    Ok(serde_json::from_slice(&files::read(&stage.folder.join(LAYOUTS_FILE))?)?)
}

/// A copy of the stage's profile that this version of LLVM reads.
pub(crate) fn profile_for(stage: &Stage, llvm: u32) -> Result<PathBuf> {
    let stored = stage.folder.join(PROFILE_FILE);
    match Format::for_llvm(llvm) {
        Some(Format::Indexed(newest)) if stage.profile_version > newest => {
            let older = stage.folder.join(format!("profile-{newest}.profdata"));
            if !older.exists() {
                Profile::read(stored)?.write(&older, Format::Indexed(newest))?;
            }
            Ok(older)
        }
        _ => Ok(stored),
    }
}

/// A folder from which the plugin and its preload library load with these settings.
pub(crate) fn plugin_folder(cache: &Cache, stage: &Stage, settings: &Settings) -> Result<PathBuf> {
    let (json, originals) = (serde_json::to_vec(settings)?, cache.plugin_folder()?);
    let folder = stage.folder.join(files::digest([&json]));
    if !folder.join(settings::FILE_NAME).exists() {
        files::create_folder(&folder)?;
        for name in [PLUGIN_FILE, PRELOAD_FILE] {
            files::link_once(&originals.join(name), &folder.join(name))?;
        }
        files::write(&folder.join(settings::FILE_NAME), &json)?;
    }
    Ok(folder)
}

fn settings_in(folder: &Path, mode: &Mode) -> Result<Option<Settings>> {
    let absolute = |path: Option<&Path>| path.map(std::path::absolute).transpose();
    let instrument = |mode: InstrumentMode, context_sensitive| -> Result<_> {
        Ok(InstrumentSettings {
            raw_dir: absolute(mode.raw_dir)?.map(AnyPath),
            message_file: absolute(mode.message_file)?.map(AnyPath),
            counters: mode.counters,
            context_sensitive,
            ..Default::default()
        })
    };
    let instrument_cs = |mode| instrument(mode, true);
    Ok(match *mode {
        Mode::Plain | Mode::ForSampling => None,
        Mode::Instrument(mode) => Some(Settings::Instrument(instrument(mode, false)?)),
        Mode::ProfileUse(mode) => Some(Settings::ProfileUse(ProfileUseSettings {
            profile: AnyPath(folder.join(PROFILE_FILE)),
            samples: mode.profile.samples.is_some().then(|| AnyPath(folder.join(SAMPLES_FILE))),
            exact: mode.exact,
            partial: mode.partial,
            explain: mode.explain,
            exports: mode.exports,
            transforms: mode.recipe.names(),
            profile_id: mode.profile.id(),
            cs_instrumentation: mode.cs_instrumentation.map(instrument_cs).transpose()?,
            ..Default::default()
        })),
    })
}

fn remove_unused(stages: &Path) {
    for stage in files::entries(stages) {
        let used = stage.join(DESCRIPTION_FILE).metadata().and_then(|file| file.modified());
        if used.is_ok_and(|used| used.elapsed().is_ok_and(|unused| unused > KEPT_UNUSED)) {
            // A folder that cannot be removed only wastes space.
            let _ = std::fs::remove_dir_all(stage);
        }
    }
}
