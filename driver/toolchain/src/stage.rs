//! What compilers are to do in one build, and the folder whose path stands for that.

use crate::kit::{Kit, PLUGIN_FILE, PRELOAD_FILE};
use crate::passes::Passes;
use crate::profile::Profile;
use crate::recipe::{Recipe, Tuning};
use anyhow::{Context, Result};
use pgokit_bolt::Layout;
use pgokit_profdata::Format;
use pgokit_protocol::settings::{self, Counters, InstrumentSettings, ProfileUseSettings, Settings};
use pgokit_system::files::{self, AnyPath};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Stages hold copies of profiles, so those that nothing has used for this long are removed.
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const DESCRIPTION_FILE: &str = "stage.json";

pub enum Mode<'a> {
    /// The same compilers with nothing added, for a baseline.
    Plain,
    Instrument(Counting<'a>),
    ProfileUse(Applying<'a>),
}

#[derive(Clone, Copy, Default)]
pub struct Counting<'a> {
    pub raw_dir: Option<&'a Path>,
    pub counters: Counters,
    /// Whether sources within the project are named by their paths from there.
    pub relative_names: bool,
}

#[derive(Clone, Copy)]
pub struct Applying<'a> {
    pub profile: &'a Profile,
    pub exact: bool,
    pub partial: bool,
    pub explain: bool,
    pub recipe: &'a Recipe,
    /// Makes this the build that counts again, after inlining.
    pub second_round: Option<Counting<'a>>,
    /// As in [`Counting`].
    pub relative_names: bool,
    pub laying_out: Option<LayingOut<'a>>,
}

/// What BOLT does after each link.
#[derive(Clone, Copy)]
pub enum LayingOut<'a> {
    /// Instruments the programs of these names, to leave their counts in this folder.
    Counting(&'a [String], &'a Path),
    With(&'a [Layout]),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LayoutStep {
    /// The names of those that BOLT is to work on.
    pub programs: Vec<String>,
    pub counts_folder: Option<AnyPath>,
}

impl LayingOut<'_> {
    fn step(self) -> LayoutStep {
        match self {
            Self::Counting(programs, folder) => LayoutStep {
                programs: programs.to_vec(),
                counts_folder: Some(AnyPath(folder.into())),
            },
            Self::With(layouts) => LayoutStep {
                programs: layouts.iter().map(|layout| layout.program.clone()).collect(),
                counts_folder: None,
            },
        }
    }

    fn layouts(&self) -> &[Layout] {
        if let Self::With(layouts) = self { layouts } else { &[] }
    }
}

/// A mode, made ready in a folder of the cache. The folder's path is in every compiler call, and
/// changes with the mode, the profile's content and pgokit itself: that is how compiler caches,
/// Cargo and incremental rustc learn that their results are out of date.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    pub(crate) folder: AnyPath,
    pub(crate) settings: Option<Settings>,
    pub(crate) passes: Passes,
    pub(crate) recipe: Recipe,
    pub(crate) layout: Option<LayoutStep>,
    /// The folder from which sources are named, if they are. A call that this bears on has the folder
    /// in its settings, so the stage's key need not change with it.
    pub(crate) names_from: Option<AnyPath>,
    /// The indexed version of its profile, and whether that has counts from after inlining.
    profile_traits: Option<(u32, bool)>,
}

impl Stage {
    pub fn prepare(kit: &Kit, mode: &Mode, passes: Passes) -> Result<Self> {
        let stages = kit.cache.join("stages");
        let (content, recipe) = match mode {
            Mode::ProfileUse(with) => (with.profile.digest(), with.recipe.clone()),
            _ => ("", Recipe::default()),
        };
        let (laying_out, relative_names) = match mode {
            Mode::Plain => (None, false),
            Mode::Instrument(counting) => (None, counting.relative_names),
            Mode::ProfileUse(with) => (with.laying_out, with.relative_names),
        };
        let layout = laying_out.map(LayingOut::step);
        let layouts = serde_json::to_vec(laying_out.as_ref().map_or(&[][..], LayingOut::layouts))?;
        let here = std::env::current_dir().context("cannot find the current folder")?;
        let described = serde_json::to_vec(&(
            settings_in(Path::new(""), mode)?,
            passes,
            &recipe,
            content,
            &layout,
            files::digest([&layouts]),
            kit.identity(),
        ))?;
        let folder = stages.join(files::digest([&described]));
        let settings = settings_in(&folder, mode)?;
        let profile_traits = match mode {
            Mode::ProfileUse(Applying { profile, .. }) => {
                Some((profile.version, profile.has_second_round))
            }
            _ => None,
        };
        let (folder, names_from) = (AnyPath(folder), relative_names.then_some(AnyPath(here)));
        let stage = Self { folder, settings, passes, recipe, layout, names_from, profile_traits };
        let description = std::fs::File::open(stage.description_file());
        if description.and_then(|file| file.set_modified(SystemTime::now())).is_err() {
            remove_unused(&stages);
            stage.fill(mode)?;
            files::write(&stage.layouts_file(), &layouts)?;
            files::write(&stage.description_file(), &described)?;
        }
        Ok(stage)
    }

    fn fill(&self, mode: &Mode) -> Result<()> {
        files::create_folder(&self.folder)?;
        if let Mode::ProfileUse(Applying { profile, .. }) = mode {
            files::write_once(&profile_in(&self.folder), profile.indexed_bytes())?;
            if self.recipe.has(Tuning::OrderFunctions) {
                files::write_once(&self.order_file(), &profile.symbols_hottest_first())?;
            }
        }
        Ok(())
    }

    /// Equal for two stages exactly when they compile alike.
    pub fn key(&self) -> &str {
        files::file_name(&*self.folder)
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// A file whose content differs from stage to stage.
    pub(crate) fn description_file(&self) -> PathBuf {
        self.folder.join(DESCRIPTION_FILE)
    }

    pub(crate) fn order_file(&self) -> PathBuf {
        self.folder.join("function-order.txt")
    }

    fn layouts_file(&self) -> PathBuf {
        self.folder.join("layouts.json")
    }

    pub fn layouts(&self) -> Result<Vec<Layout>> {
        Ok(serde_json::from_slice(&files::read(&self.layouts_file())?)?)
    }

    /// Where the pass's reports go when a stripped file cannot keep them.
    pub(crate) fn removed_reports_file(&self, linked: &Path) -> PathBuf {
        let name = files::digest([linked.as_os_str().as_encoded_bytes()]);
        self.folder.join(format!("{name}.applied"))
    }

    pub(crate) fn applies_a_profile(&self) -> bool {
        matches!(self.settings, Some(Settings::ProfileUse(_)))
    }

    /// Whether its programs are to be shipped, and not trained.
    pub fn is_final(&self) -> bool {
        !self.counts() && self.layout.as_ref().is_none_or(|step| step.counts_folder.is_none())
    }

    pub fn instruments(&self) -> bool {
        matches!(self.settings, Some(Settings::Instrument(_)))
    }

    /// Whether its programs count, in either round.
    pub fn counts(&self) -> bool {
        self.settings.as_ref().is_some_and(|settings| settings.counting().is_some())
    }

    pub fn counts_again(&self) -> bool {
        self.counts() && !self.instruments()
    }

    pub(crate) fn explains(&self) -> bool {
        matches!(
            self.settings,
            Some(Settings::ProfileUse(ProfileUseSettings { explain: true, .. }))
        )
    }

    pub(crate) fn has_second_round(&self) -> bool {
        matches!(self.profile_traits, Some((_, true)))
    }

    /// A copy of the profile that this version of LLVM reads.
    pub(crate) fn profile_for(&self, llvm: u32) -> Result<PathBuf> {
        let stored = profile_in(&self.folder);
        match (self.profile_traits, Format::for_llvm(llvm)) {
            (Some((version, _)), Some(Format::Indexed(newest))) if version > newest => {
                let older = self.folder.join(format!("profile-{newest}.profdata"));
                if !older.exists() {
                    pgokit_profdata::Profile::read(stored)?
                        .write(&older, Format::Indexed(newest))?;
                }
                Ok(older)
            }
            _ => Ok(stored),
        }
    }

    /// A folder from which the plugin and its preload load with these settings.
    pub(crate) fn plugin_folder(&self, kit: &Kit, settings: &Settings) -> Result<PathBuf> {
        let (json, originals) = (serde_json::to_vec(settings)?, kit.plugin_folder()?);
        let folder = self.folder.join(files::digest([&json]));
        if !folder.join(settings::FILE_NAME).exists() {
            files::create_folder(&folder)?;
            for name in [PLUGIN_FILE, PRELOAD_FILE] {
                files::link_once(&originals.join(name), &folder.join(name))?;
            }
            files::write(&folder.join(settings::FILE_NAME), &json)?;
        }
        Ok(folder)
    }
}

fn profile_in(folder: &Path) -> PathBuf {
    folder.join("profile.profdata")
}

fn settings_in(folder: &Path, mode: &Mode) -> Result<Option<Settings>> {
    let counting = |Counting { raw_dir, counters, .. }, after_inlining| -> Result<_> {
        let raw_dir = raw_dir.map(std::path::absolute).transpose()?;
        Ok(InstrumentSettings { raw_dir, counters, after_inlining, ..Default::default() })
    };
    Ok(match *mode {
        Mode::Plain => None,
        Mode::Instrument(first_round) => Some(Settings::Instrument(counting(first_round, false)?)),
        Mode::ProfileUse(with) => Some(Settings::ProfileUse(ProfileUseSettings {
            profile: profile_in(folder),
            exact: with.exact,
            partial: with.partial,
            explain: with.explain,
            specialize: with.recipe.has(Tuning::Specialize),
            fast_paths: with.recipe.has(Tuning::FastPaths),
            cpu_clones: with.recipe.extras.cpu_clones,
            profile_id: with.profile.id(),
            second_round: with.second_round.map(|round| counting(round, true)).transpose()?,
            ..Default::default()
        })),
    })
}

fn remove_unused(stages: &Path) {
    for entry in std::fs::read_dir(stages).into_iter().flatten().flatten() {
        let used = entry.path().join(DESCRIPTION_FILE).metadata().and_then(|file| file.modified());
        if used.is_ok_and(|used| used.elapsed().is_ok_and(|unused| unused > KEPT_UNUSED)) {
            // Whatever cannot be removed now only takes up room.
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}
