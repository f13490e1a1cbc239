//! What compilers are to do in one build, and the folder whose path stands for that.

use crate::Kit;
use crate::files::{self, AnyPath};
use crate::profile::Profile;
use anyhow::{Result, ensure};
use pgokit_protocol::settings::{
    self, Counters, Destination, InstrumentSettings, ProfileUseSettings, Settings,
};
use serde::{Deserialize, Serialize};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Stages hold copies of profiles, so those that nothing has used for this long are removed.
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const DESCRIPTION_FILE: &str = "stage.json";

pub enum Mode<'a> {
    /// The same compilers with nothing added, for a baseline.
    Plain,
    Instrument {
        raw_dir: Option<&'a Path>,
        counters: Counters,
    },
    ProfileUse {
        profile: &'a Profile,
        exact: bool,
        partial: bool,
        explain: bool,
        tuning: &'a [Tuning],
    },
}

/// Whose passes count and apply the profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Passes {
    /// Ours wherever the plugin loads.
    #[default]
    Auto,
    Own,
    Compiler,
}

/// An option that helps some programs and harms others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tuning {
    ThinLto,
    ExtTsp,
    SplitFunctions,
    OrderFunctions,
}

impl Tuning {
    pub const ALL: [Self; 4] =
        [Self::ThinLto, Self::ExtTsp, Self::SplitFunctions, Self::OrderFunctions];

    pub fn name(self) -> &'static str {
        match self {
            Self::ThinLto => "thin-lto",
            Self::ExtTsp => "ext-tsp",
            Self::SplitFunctions => "split-functions",
            Self::OrderFunctions => "order-functions",
        }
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
    pub(crate) tuning: Vec<Tuning>,
}

impl Stage {
    pub fn prepare(kit: &Kit, mode: &Mode, passes: Passes) -> Result<Self> {
        let stages = kit.cache.join("stages");
        let (content, tuning) = match mode {
            Mode::ProfileUse { profile, tuning, .. } => (profile.digest(), tuning.to_vec()),
            _ => ("", Vec::new()),
        };
        let described = serde_json::to_vec(&(
            settings_in(Path::new(""), mode)?,
            passes,
            &tuning,
            content,
            kit.identity(),
        ))?;
        let folder = stages.join(files::digest([&described]));
        let settings = settings_in(&folder, mode)?;
        let stage = Self { folder: AnyPath(folder), settings, passes, tuning };
        let description = std::fs::File::open(stage.description_file());
        if description.and_then(|file| file.set_modified(SystemTime::now())).is_err() {
            remove_unused(&stages);
            stage.fill(mode)?;
            files::write(&stage.description_file(), &described)?;
        }
        Ok(stage)
    }

    fn fill(&self, mode: &Mode) -> Result<()> {
        files::create_folder(&self.folder)?;
        if let Mode::ProfileUse { profile, .. } = mode {
            files::write_once(&profile_in(&self.folder), profile.indexed_bytes())?;
            if self.tuning.contains(&Tuning::OrderFunctions) {
                files::write_once(&self.order_file(), &profile.symbols_hottest_first())?;
            }
        }
        match &self.settings {
            Some(settings) => files::store(&self.folder.join(settings::FILE_NAME), settings),
            None => Ok(()),
        }
    }

    /// Equal for two stages exactly when they compile alike.
    pub fn key(&self) -> &str {
        files::file_name(&*self.folder)
    }

    /// A file whose content differs from stage to stage.
    pub(crate) fn description_file(&self) -> PathBuf {
        self.folder.join(DESCRIPTION_FILE)
    }

    pub(crate) fn order_file(&self) -> PathBuf {
        self.folder.join("function-order.txt")
    }

    pub(crate) fn instruments(&self) -> bool {
        matches!(self.settings, Some(Settings::Instrument(_)))
    }

    pub(crate) fn explains(&self) -> bool {
        matches!(
            self.settings,
            Some(Settings::ProfileUse(ProfileUseSettings { explain: true, .. }))
        )
    }

    /// The path by which `plugin` finds this stage's settings.
    pub(crate) fn adopt(
        &self,
        plugin: &Path,
        destination: Destination,
        links_itself: bool,
    ) -> Result<PathBuf> {
        let mut folder = self.folder.0.clone();
        if let Some(Settings::Instrument(settings)) = &self.settings
            && (destination, links_itself) != (settings.destination, settings.links_itself)
        {
            folder.push(format!("{destination:?}-{links_itself}"));
            let settings = Settings::Instrument(InstrumentSettings {
                destination,
                links_itself,
                ..settings.clone()
            });
            files::write_once(&folder.join(settings::FILE_NAME), &serde_json::to_vec(&settings)?)?;
        }
        let link = folder.join(files::file_name(plugin));
        files::link_once(plugin, &link)?;
        Ok(link)
    }

    /// rustc splits its list of plugins at white space, so such a path needs another name.
    pub(crate) fn adopt_without_spaces(
        &self,
        plugin: &Path,
        destination: Destination,
        links_itself: bool,
    ) -> Result<PathBuf> {
        let link = self.adopt(plugin, destination, links_itself)?;
        if link.to_str().is_some_and(|text| !text.contains(char::is_whitespace)) {
            return Ok(link);
        }
        let user = rustix::process::geteuid().as_raw();
        let aliases = PathBuf::from(format!("/tmp/pgokit-{user}"));
        std::fs::DirBuilder::new().mode(0o700).recursive(true).create(&aliases)?;
        let found = std::fs::symlink_metadata(&aliases)?;
        ensure!(
            found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0,
            "rustc cannot load a plugin from a path with spaces, and {} is not yours alone; \
             set PGOKIT_CACHE_DIR to a path without spaces",
            aliases.display()
        );
        let alias = aliases.join(files::digest([self.folder.as_os_str().as_bytes()]));
        files::link_once(&self.folder, &alias)?;
        Ok(alias.join(link.strip_prefix(&*self.folder)?))
    }
}

fn profile_in(folder: &Path) -> PathBuf {
    folder.join("profile.profdata")
}

fn settings_in(folder: &Path, mode: &Mode) -> Result<Option<Settings>> {
    Ok(match *mode {
        Mode::Plain => None,
        Mode::Instrument { raw_dir, counters } => {
            let raw_dir = raw_dir.map(std::path::absolute).transpose()?;
            Some(Settings::Instrument(InstrumentSettings {
                raw_dir,
                counters,
                ..Default::default()
            }))
        }
        Mode::ProfileUse { profile, exact, partial, explain, .. } => {
            let (profile_id, profile) = (profile.id(), profile_in(folder));
            Some(Settings::ProfileUse(ProfileUseSettings {
                profile,
                exact,
                partial,
                explain,
                profile_id,
            }))
        }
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
