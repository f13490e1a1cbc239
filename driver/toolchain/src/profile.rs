//! The profile that a build applies. It is validated in full before any compiler reads it.

use crate::sample_profile::Samples;
use crate::stored_recipe::StoredRecipe;
use anyhow::{Context, Result, anyhow, ensure};
use pgokit_bolt::Layout;
use pgokit_profdata::detect::is_sample_profile;
use pgokit_profdata::source::Source;
use pgokit_profdata::{IndexedProfile, Record, Summary, name_hash};
use pgokit_protocol::applied::ModuleReport;
use pgokit_system::files;
use pgokit_transforms::{Phase, Transform};
use std::cmp::Reverse;
use std::path::{Path, PathBuf};

pub struct InputProfile {
    path: PathBuf,
    indexed: IndexedProfile,
    /// The file's content, without the stored recipe.
    bytes: Vec<u8>,
    /// Set for a sample profile. `indexed` and `records` are then those of its stand-in.
    pub(crate) samples: Option<Samples>,
    digest: String,
    /// The regular records, without the context-sensitive ones.
    records: Vec<Record>,
    /// The version of the indexed format.
    pub(crate) version: u32,
    /// Whether it also has context-sensitive counts.
    pub has_cs_counts: bool,
    /// The recipe that `pgokit optimize` built with, if that command made the profile.
    pub stored: Option<StoredRecipe>,
    /// Why its shapes will be ignored.
    pub warning: Option<String>,
}

impl InputProfile {
    pub fn open(path: &Path) -> Result<Self> {
        let (source, shown) = (Source::open(path)?, path.display());
        let mut bytes = source.checked(Ok(source.bytes().to_vec()))?;
        let (samples, indexed, samples_end) = match is_sample_profile(&bytes) {
            true => {
                let (samples, indexed, end) = Samples::of(&bytes).context(shown.to_string())?;
                (Some(samples), indexed, end)
            }
            false => (None, IndexedProfile::open_for_pgo(path)?, bytes.len()),
        };
        let mut records = indexed.records().collect::<Result<Vec<_>, _>>()?;
        records.retain(|record| !record.is_context_sensitive());
        ensure!(
            !records.is_empty(),
            "{shown}: the profile has no functions; run the instrumented program, and merge again"
        );
        let shapes = pgokit_shapes::Store::split_trailer(indexed.trailer());
        let after_shapes = shapes.as_ref().map_or(&[][..], |(_, rest)| rest);
        let rest = if samples.is_some() { &bytes[samples_end..] } else { after_shapes };
        let stored = StoredRecipe::decode(rest).map_err(|cause| {
            anyhow!(
                "{shown}: {cause:#}; use the pgokit that made it, or run `pgokit optimize` again"
            )
        })?;
        let warning = shapes.err().map(|fault| {
            format!(
                "warning: {shown}: {fault}, so edited functions will not be matched; merge again with --program"
            )
        });
        bytes.truncate(bytes.len().saturating_sub(rest.len()));
        Ok(Self {
            path: path.to_owned(),
            digest: files::digest([&bytes]),
            bytes,
            samples,
            records,
            version: indexed.version(),
            has_cs_counts: indexed.kind().context_sensitive,
            stored,
            warning,
            indexed,
        })
    }

    /// Writes the profile, with `recipe` appended, to a path that the user sees.
    pub fn save_with_recipe(&self, path: &Path, recipe: &StoredRecipe) -> Result<()> {
        files::write_output(path, &[&self.bytes[..], &recipe.encode()?].concat())
    }

    /// Whether sources are to be named by their paths within the project, as `optimize` names them
    /// in training. Any other profile has the paths that the compiler was given.
    pub fn takes_relative_names(&self) -> bool {
        self.stored.is_some() || !self.records.iter().any(|it| it.name().starts_with(b"/"))
    }

    /// BOLT's counts, if the run that made it had BOLT.
    pub fn layouts(&self) -> &[Layout] {
        self.stored.as_ref().map_or(&[], |stored| &stored.layouts)
    }

    /// Whether `transform` needs counts from a training run of its own, which this profile lacks.
    pub fn lacks_counts_for(&self, transform: Transform) -> bool {
        match transform.row().phase {
            Phase::ContextSensitive => !self.has_cs_counts,
            Phase::PostLink => self.layouts().is_empty(),
            _ => false,
        }
    }

    /// Whether the project defines `malloc`, `operator new` or Rust's global allocator. rustc's default
    /// allocator is not instrumented, and so has no record.
    pub(crate) fn shows_an_allocator(&self) -> bool {
        let is_allocator = |name: &[u8]| {
            name == b"malloc"
                || name == b"_Znwm"
                || name == b"_Znam"
                || name.ends_with(b"__rust_alloc")
                || name.ends_with(b"__rg_alloc")
        };
        self.records.iter().any(|record| is_allocator(record.name()))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// A hash of the summary, in which all modules of a program must agree.
    pub fn id(&self) -> u64 {
        let Summary { num_functions, num_counts, total_count, cutoffs, .. } =
            self.indexed.summary();
        let rows = cutoffs.iter().flat_map(|row| [row.min_count, row.num_counts]);
        let words = [*num_functions, *num_counts, *total_count].into_iter().chain(rows);
        name_hash(&Vec::from_iter(words.flat_map(u64::to_le_bytes)))
    }

    /// Whether the module's part of this profile is what it was compiled with.
    pub fn was_applied_in(&self, module: &ModuleReport) -> bool {
        module.profile_id == self.id() && has_records_of(&self.indexed, module)
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }

    pub(crate) fn indexed_bytes(&self) -> &[u8] {
        self.samples.as_ref().map_or(&self.bytes, |samples| &samples.stand_in)
    }

    /// The content of a linker's symbol ordering file: the functions that ran, one on each line.
    pub(crate) fn symbols_hottest_first(&self) -> Vec<u8> {
        let mut ran: Vec<&Record> = self.records.iter().filter(|record| record.ran()).collect();
        ran.sort_by_cached_key(|record| (Reverse(record.total_count()), record.name()));
        let symbols =
            ran.iter().filter_map(|record| record.name().rsplit(|&byte| byte == b';').next());
        symbols.flat_map(|symbol| [symbol, b"\n"]).flatten().copied().collect()
    }
}

pub(crate) fn has_records_of(profile: &IndexedProfile, module: &ModuleReport) -> bool {
    profile.digest_of(module.name_hashes()).is_ok_and(|digest| digest == module.records_digest)
}
