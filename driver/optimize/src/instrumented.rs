//! Makes the profile: builds the instrumented program, trains it, and merges the raw files.

use crate::built::{Built, Trained};
use crate::messages::NeedsAtomicCounters;
use crate::run::Run;
use crate::trained_programs;
use anyhow::{Result, ensure};
use pgokit_profdata::IndexedProfile;
use pgokit_protocol::settings::Counters;
use pgokit_toolchain::{InputProfile, InstrumentMode, Mode};
use pgokit_transforms::Transform;
use std::path::Path;

/// How the system, a shell or a test harness says that a program has made an invalid access.
const CRASHES: [&str; 3] = ["SIGSEGV", "Segmentation fault", "exit status: 139"];

impl Run<'_> {
    /// Falls back to atomic counters if per-thread ones do not suit the program.
    pub fn make_profile(&mut self) -> Result<InputProfile> {
        let error = match self.instrument_and_train() {
            Err(error) if self.counters == Counters::PerThread && !self.config.samples() => error,
            outcome => return outcome,
        };
        let message = format!("{error:#}");
        self.observer.note(if error.is::<NeedsAtomicCounters>() {
            "instrumenting again, with atomic counters"
        } else if CRASHES.iter().any(|crash| message.contains(crash)) {
            "training crashed, as it does if a library sets the GS base; trying atomic counters"
        } else {
            return Err(error);
        });
        self.counters = Counters::Atomic;
        self.instrument_and_train()
    }

    fn instrument_and_train(&mut self) -> Result<InputProfile> {
        let (raw_dir, message_file) = (self.folder.raw("default"), self.folder.messages());
        let mode = InstrumentMode {
            raw_dir: Some(&raw_dir),
            message_file: Some(&message_file),
            counters: self.counters,
            relative_names: true,
            copies_standard_library: self.recipe.has(Transform::InlineStd),
        };
        let samples = self.config.samples();
        let stage =
            self.stage(&if samples { Mode::ForSampling } else { Mode::Instrument(mode) })?;
        let key = serde_json::to_string(&(stage.key(), &self.config.train))?;
        let path = self.folder.profile("regular");
        let journaled = self.journal.lookup::<(String, Trained)>("merge", &key);
        let (profile, trained) = match (InputProfile::open(&path), journaled) {
            (Ok(profile), Some((digest, trained))) if profile.digest() == digest => {
                self.observer
                    .note("reusing the profile of the last run, whose inputs are unchanged");
                (profile, trained)
            }
            _ => {
                let built =
                    self.build(if samples { "sampled" } else { "instrumented" }, &stage, None)?;
                ensure!(!built.needs_atomic_counters, NeedsAtomicCounters);
                let trained = match samples {
                    true => self.train_and_sample(&built, &path)?,
                    false => self.train_and_merge(&built, &path)?,
                };
                let profile = InputProfile::open(&path)?;
                self.journal.record("merge", &key, &(profile.digest(), &trained))?;
                (profile, trained)
            }
        };
        self.add_references(self.transcripts("", &trained.seconds)?);
        self.trained = Some(trained);
        Ok(profile)
    }

    fn train_and_merge(&mut self, instrumented: &Built, path: &Path) -> Result<Trained> {
        let (merge, mut trained) = self.train(instrumented, "")?;
        self.observer.begin("merging");
        let mut merged = merge.run()?;
        merged.warnings.iter().for_each(|warning| self.observer.note(&warning.to_string()));
        let ran = merged.profile.records.iter().any(|record| record.ran());
        ensure!(
            ran,
            "training wrote a profile without counts; check that it runs the program, and lets it exit if the compiler's own passes are used"
        );
        // An instrumented program's build ID changes with its folder, and the profile must not.
        let build_ids = std::mem::take(&mut merged.profile.binary_ids);
        trained.programs =
            trained_programs::programs_for_bolt(instrumented, &build_ids, &self.config.train);
        // Every optimized object holds the summary, so none could be reused if that changed.
        let previous = IndexedProfile::open(path).map(|profile| profile.summary().clone());
        let kept = previous.ok().filter(|summary| summary.holds_for(&merged.profile.records));
        merged.profile.write_with_summary(path, merged.format, kept.as_ref())?;
        Ok(trained)
    }
}
