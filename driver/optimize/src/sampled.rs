//! Makes the profile of `--sample`, by sampling the training of a build that only has line tables.

use crate::built::{Built, Trained};
use crate::run::Run;
use anyhow::{Result, ensure};
use pgokit_record::Recorder;
use pgokit_recording::{Program, convert};
use pgokit_system::files;
use std::path::Path;
use std::time::Instant;

/// Training serves no users, so it can be sampled more often than production.
const RATE: u32 = 11_987;

impl Run<'_> {
    pub fn train_and_sample(&mut self, built: &Built, path: &Path) -> Result<Trained> {
        let (began, raw) = (Instant::now(), self.folder.raw("sampled"));
        // A background process that one command starts may serve the next ones, so all runs are kept.
        let (recorder, mut trained, mut runs) =
            (Recorder::of_children(RATE)?, Trained::new(built), Vec::new());
        for (number, training) in (1..).zip(&self.config.train) {
            self.observer.begin(&format!("training ({number} of {})", self.config.train.len()));
            recorder.set_weight(training.weight.map_or(1, u64::from));
            let log = format!("train-{number}");
            let ran = self.run_command("training", training, &log, &raw, built, None)?;
            trained.seconds.push(ran.seconds);
            trained.has_compiled |= ran.has_compiled();
            runs.push(ran);
        }
        drop(runs);
        let mut recording = recorder.finish();
        self.budget.training = self.budget.training.max(began.elapsed());

        self.observer.begin("converting the samples");
        let products =
            Vec::from_iter(built.products.iter().flat_map(|(it, _)| Program::open(it, it)));
        // Training may also run a copy of a product, or a program that it has linked itself.
        recording.retain(|program| {
            program.path.starts_with(self.folder.project())
                || products.iter().any(|it| it.is_same_build(program))
        });
        ensure!(
            recording.has_samples(),
            "no sample of training lies in a program of this build; check the command's path, and let \
             it run for some seconds"
        );
        let converted = convert(&recording, &[])?;
        converted.warnings.iter().for_each(|it| self.observer.note(&format!("warning: {it}")));
        files::write(path, &converted.file)?;
        Ok(trained)
    }
}
