//! Times two builds in turn.

use crate::Run;
use crate::build::{Built, copy};
use crate::process::Line;
use crate::report::{Agreement, Measurement};
use crate::statistics::{CONFIDENCE, Change, median};
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, SectionKind};
use pgokit_resources::{Growth, Unit, x86};
use pgokit_toolchain::files::AnyPath;
use pgokit_toolchain::{Session, files};
use std::collections::BTreeSet;
use std::path::Path;

/// Without `--runs`, as many rounds as fit this time, within these bounds.
const BUDGET_SECONDS: f64 = 40.0;
const DEFAULT_ROUNDS: std::ops::RangeInclusive<u32> = 10..=100;

impl Run<'_> {
    /// `in_place` is the build whose files the project's folders are to hold afterwards.
    pub fn measure(
        &self,
        title: &str,
        before: &Built,
        after: &Built,
        in_place: &Built,
    ) -> Result<Measurement> {
        self.observer.begin(title);
        ensure!(
            !after.products.is_empty(),
            "the build linked nothing that could be measured; name the program with --artifact"
        );
        let measured = self.take_turns([before, after], in_place);
        in_place
            .products
            .iter()
            .try_for_each(|(path, _)| copy(&self.copy_of(in_place, path), path))?;
        measured
    }

    fn take_turns(&self, builds: [&Built; 2], in_place: &Built) -> Result<Measurement> {
        let log = self.folder.new_log("measure")?;
        // `cargo run` would otherwise find the build out of date.
        let session = in_place
            .ran_cargo
            .then(|| Session::start(self.kit, &self.toolchain, &in_place.stage))
            .transpose()?;
        let mut outputs = [BTreeSet::new(), BTreeSet::new()];
        let mut time = |side: usize| -> Result<f64> {
            let (seconds, output) = self.time_once(builds[side], session.as_ref(), &log)?;
            outputs[side].insert(output);
            Ok(seconds)
        };
        let warm_up = time(0)? + time(1)?;
        let fitting = ((BUDGET_SECONDS / warm_up) as u32)
            .clamp(*DEFAULT_ROUNDS.start(), *DEFAULT_ROUNDS.end());
        let count = self.config.runs.unwrap_or(fitting);
        let mut rounds = Vec::new();
        for round in 0..count {
            self.observer.detail(&format!("round {} of {count}", round + 1));
            // In this order (Thue and Morse's), neither a drift nor a rhythm favours one build.
            let first = round.count_ones() as usize % 2;
            let mut seconds = [0.0; 2];
            for side in [first, 1 - first] {
                seconds[side] = time(side)?;
            }
            rounds.push(seconds);
        }
        let change = Change::of(&rounds);
        let [baseline_seconds, optimized_seconds] =
            [0, 1].map(|side| median(&mut Vec::from_iter(rounds.iter().map(|round| round[side]))));
        let [baseline_code_bytes, optimized_code_bytes] =
            builds.map(|built| self.code_bytes(built));
        Ok(Measurement {
            verdict: change.verdict(),
            change,
            confidence: CONFIDENCE,
            runs: count,
            baseline_seconds,
            optimized_seconds,
            baseline_code_bytes,
            optimized_code_bytes,
            stack: None,
            output: match &outputs {
                [baseline, _] if baseline.len() > 1 => Agreement::Varies,
                [baseline, optimized] if baseline == optimized => Agreement::Agrees,
                _ => Agreement::Differs,
            },
        })
    }

    /// Returns the time, and a digest of the output.
    fn time_once(
        &self,
        built: &Built,
        session: Option<&Session>,
        log: &Path,
    ) -> Result<(f64, String)> {
        // The command may name the program where it was built, so the build is put back there.
        for (path, _) in &built.products {
            let (kept, link) = (self.copy_of(built, path), path.with_file_name(".pgokit-swap"));
            let _ = std::fs::remove_file(&link);
            if std::fs::hard_link(&kept, &link).and_then(|()| std::fs::rename(&link, path)).is_err()
            {
                copy(&kept, path)?;
            }
            // Renaming a link onto the same file leaves both.
            let _ = std::fs::remove_file(&link);
        }
        let output = self.folder.new_log(&format!("measure-{}-output", built.name))?;
        let mut line = Line::new(self.config.measure.as_deref().unwrap_or_default(), log)?;
        session.into_iter().for_each(|session| session.enter(&mut line.command));
        line.command.env("PGOKIT_OUT", self.folder.out(&built.name));
        line.command.stdout(
            std::fs::File::create(&output)
                .with_context(|| format!("cannot write {}", output.display()))?,
        );
        let time = line.start()?.finish(
            &format!("the measure command, on the {} build,", built.name),
            &self.signals,
            None,
        )?;
        Ok((time.as_secs_f64(), files::digest([files::read(&output)?])))
    }

    /// How the use of the stack differs, if the programs' functions can be found.
    pub fn stack_growth(&self, before: &Built, after: &Built) -> Option<Growth> {
        let [before, after] = [before, after].map(|built| {
            let read =
                |path: &AnyPath| x86::read(&std::fs::read(self.copy_of(built, path)).ok()?).ok();
            let units: Vec<Unit> = built.main_products.iter().filter_map(read).collect();
            Unit::join(Some(units).filter(|units| !units.is_empty())?)
                .ok()
                .map(|unit| pgokit_resources::Report::new(&unit, None))
        });
        Some(after?.growth_over(&before?))
    }

    fn code_bytes(&self, built: &Built) -> u64 {
        let of_file = |bytes: Vec<u8>| {
            let file = object::File::parse(&*bytes).ok()?;
            Some(
                file.sections()
                    .filter(|section| section.kind() == SectionKind::Text)
                    .map(|section| section.size())
                    .sum::<u64>(),
            )
        };
        built
            .main_products
            .iter()
            .filter_map(|path| of_file(std::fs::read(self.copy_of(built, path)).ok()?))
            .sum()
    }
}
