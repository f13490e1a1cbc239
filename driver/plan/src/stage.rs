//! What the compilers are to do in one build: nothing, instrument, or apply a profile.

use pgokit_cmdline::LlvmOptions;
use pgokit_objfile::Target;
use pgokit_protocol::settings::Settings;
use pgokit_system::files::{self, AnyPath};
use pgokit_transforms::Transform;
use pgokit_transforms::recipe::Recipe;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// Whose passes instrument the code and apply the profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Passes {
    /// Ours wherever they work.
    #[default]
    Auto,
    Own,
    Compiler,
}

/// What BOLT does after each link.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BoltStep {
    /// The names of the programs that it works on.
    pub programs: Vec<String>,
    /// If this is set, BOLT instruments them to write their counts there. Otherwise it optimizes
    /// them.
    pub counts_folder: Option<AnyPath>,
}

/// Each stage has a folder in the cache. Its path is in every compiler call, and changes with the
/// settings, the profile's content and pgokit itself. That is how compiler caches, Cargo and
/// incremental rustc learn that their results are out of date.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stage {
    pub folder: AnyPath,
    /// `None` for a build without PGO.
    pub settings: Option<Settings>,
    pub passes: Passes,
    pub recipe: Recipe,
    pub bolt: Option<BoltStep>,
    /// Set if sources are to be named relative to this folder. It is not part of the stage's key,
    /// since the calls that it affects have the folder in their plugin settings.
    pub names_relative_to: Option<AnyPath>,
    /// Equal for two stages whose clang objects are the same, so that one needs only to link those of
    /// the other.
    pub objects_key: String,
    /// Like [`Self::objects_key`], but it covers only the summary of the profile. Two stages with the same
    /// one compile a source alike if they also have the same records for it.
    pub results_key: String,
    /// Whether this build without PGO is to be sampled, and so needs line tables.
    pub is_for_sampling: bool,
    /// Whether C++ code gets copies of the library's extern templates.
    pub copies_standard_library: bool,
    /// Whether the profile shows that the project defines `malloc` or a global allocator.
    pub has_own_allocator: bool,
    /// The version of the profile's indexed format.
    pub profile_version: u32,
    /// Whether the profile has context-sensitive counts.
    pub has_cs_counts: bool,
}

impl Stage {
    /// Equal for two stages exactly when they compile code the same way.
    pub fn key(&self) -> &str {
        files::file_name(&*self.folder)
    }

    /// The symbol ordering file of `order-functions`.
    pub fn order_file(&self) -> PathBuf {
        self.folder.join("function-order.txt")
    }

    /// The recipe for a call with these options of its own. `-pgo-cold-func-opt` needs functions to
    /// be marked cold.
    fn recipe_for(&self, own: &LlvmOptions) -> Recipe {
        match self.recipe.has_safeguards() && own.mentions("pgo-cold-func-opt") {
            true => self.recipe.with(Transform::ColdForSize),
            false => self.recipe.clone(),
        }
    }

    /// The LLVM options that the recipe adds to a call. The call's `own` take precedence.
    pub(crate) fn llvm_options(&self, own: &LlvmOptions, target: &Target) -> Vec<&'static str> {
        let recipe = self.recipe_for(own);
        let options = recipe.llvm_options(target.other_name().is_some());
        options.filter(|option| !own.mentions(option)).collect()
    }

    /// Makes the plugin's settings follow the call's `own` LLVM options, and its target.
    pub(crate) fn adjust(&self, settings: &mut Settings, own: &LlvmOptions, target: &Target) {
        own.apply_to(settings);
        if let Settings::ProfileUse(settings) = settings {
            settings.transforms = self.recipe_for(own).names();
            settings.other_target = target.other_name();
            settings.explain &= settings.other_target.is_none();
        }
    }

    /// Whether our passes can do this stage's work for a target without a runtime of ours.
    pub fn needs_no_runtime_for(&self, target: &Target) -> bool {
        self.applies_a_profile() && !self.has_counters() && !target.runs_kernels()
    }

    pub fn applies_a_profile(&self) -> bool {
        matches!(self.settings, Some(Settings::ProfileUse(_)))
    }

    pub fn applies_samples(&self) -> bool {
        matches!(&self.settings, Some(Settings::ProfileUse(settings)) if settings.samples.is_some())
    }

    /// Whether it is the regular instrumented build.
    pub fn instruments(&self) -> bool {
        matches!(self.settings, Some(Settings::Instrument(_)))
    }

    /// Whether it applies a profile, and instruments again after inlining.
    pub fn instruments_cspgo(&self) -> bool {
        self.has_counters() && !self.instruments()
    }

    /// Whether its programs have counters of either kind.
    pub fn has_counters(&self) -> bool {
        self.settings.as_ref().is_some_and(|settings| settings.instrumentation().is_some())
    }

    /// Whether a link may take in objects that need our runtime.
    pub fn needs_our_runtime(&self) -> bool {
        self.has_counters() && self.passes != Passes::Compiler
    }

    /// Whether its programs are to be shipped, and not trained.
    pub fn is_final(&self) -> bool {
        !self.has_counters() && self.bolt.as_ref().is_none_or(|step| step.counts_folder.is_none())
    }

    pub(crate) fn keeps_explain_data(&self) -> bool {
        matches!(&self.settings, Some(Settings::ProfileUse(settings)) if settings.explain)
    }
}
