//! Compares builds by running the user's measure command on each.

use crate::backup::Backup;
use crate::build::copy;
use crate::built::Built;
use crate::code;
use crate::inspector::{Finding, Inspector};
use crate::measurement::Measurement;
use crate::own_builds::OwnBuilds;
use crate::run::{Run, WithAnyRecipe};
use crate::runner::{self, Runner};
use anyhow::{Result, anyhow, bail, ensure};
use pgokit_measure::{Comparison, Footprint, Outcome, Placed, Side, Task};
use pgokit_resources::{Growth, Unit, read_elf};
use pgokit_system::files::AnyPath;
use pgokit_wrap::WrappedBuild;
use std::time::Duration;

impl Run<'_> {
    /// Measures `after` against `before`. `after` must be the build in place, and is so again on
    /// return.
    pub fn measure(&mut self, title: &str, before: &Built, after: &Built) -> Result<Measurement> {
        self.measure_each(title, before, &[after])?.remove(0)
    }

    /// Measures all `candidates` in the same rounds, and returns a result for each, in order. The
    /// last candidate must be the latest build. The project's files are restored afterwards.
    pub fn measure_each(
        &mut self,
        title: &str,
        baseline: &Built,
        candidates: &[&Built],
    ) -> Result<Vec<Result<Measurement>>> {
        let Some(latest) = candidates.last() else { return Ok(Vec::new()) };
        self.observer.begin(title);
        let unmeasurable =
            "the build linked nothing that could be measured; name the program with --artifact";
        ensure!(!latest.products.is_empty(), WithAnyRecipe(anyhow!(unmeasurable)));
        // The command runs in a wrapped build, or `cargo run` would find the build out of date.
        let start = || WrappedBuild::start(self.cache, &self.toolchain, &latest.stage);
        let wrapped = latest.tracks_stage.then(start).transpose()?;
        let builds = [&[baseline], candidates].concat();
        let sides = builds.iter().map(|built| self.side(built, wrapped.as_ref())).collect();
        let mut comparison = Comparison::new(sides, &self.method, &self.signals, self.observer);
        let mut backup = Backup::new(&self.folder)?;
        let mut products = builds.iter().flat_map(|built| &built.products);
        products.try_for_each(|(path, _)| backup.add(path))?;
        let results = self.compare(&mut comparison, &builds, &mut backup);
        self.task = { comparison }.sides.remove(candidates.len()).task;
        backup.restore()?;
        for measured in results.iter().flatten().flatten() {
            self.budget.run =
                self.budget.run.max(Duration::from_secs_f64(measured.baseline_seconds));
        }
        results
    }

    fn side<'a>(&self, built: &Built, wrapped: Option<&'a WrappedBuild>) -> Side<'a> {
        let out = self.folder.out(&built.name);
        // The command may name a program where it was built, so each build is put back there.
        let placed =
            |path: &AnyPath| Placed { kept: self.copy_of(built, path), path: path.0.clone() };
        let runner = Runner::of(self.config, built);
        Side {
            name: format!("the measure command on the {} build", built.name),
            task: runner.apply_to_task(&self.task),
            files: built.products.iter().map(|(path, _)| placed(path)).collect(),
            prepare: Box::new(move |command| {
                if let Some(wrapped) = wrapped {
                    wrapped.enter(command, false);
                }
                command.env("PGOKIT_OUT", &out).env(runner::VARIABLE, &runner.prefix);
            }),
            logs: self.folder.logs().join(format!("measure-{}", built.name)),
        }
    }

    fn compare(
        &self,
        comparison: &mut Comparison,
        builds: &[&Built],
        backup: &mut Backup,
    ) -> Result<Vec<Result<Measurement>>> {
        let inspector = Inspector::new(builds, &comparison.sides, &self.folder);
        let inspected = self.inspect(comparison, 0, &inspector, builds, backup);
        self.signals.check()?;
        let (footprint, of_baseline) = inspected.map_err(WithAnyRecipe)?;
        let (mut footprints, mut findings) = (vec![Some(footprint)], Vec::new());
        for side in 1..builds.len() {
            if inspector.equals_the_baseline(side) {
                let [baseline, own] = [0, side].map(|side| &builds[side].name);
                let note = format!("the {baseline} and the {own} build have the same machine code");
                self.observer.note(&note);
            }
            let inspected = self.inspect(comparison, side, &inspector, builds, backup);
            self.signals.check()?;
            footprints.push(inspected.as_ref().ok().map(|(footprint, _)| footprint.clone()));
            findings.push(inspected.map(|(_, own)| own.weaker(of_baseline.clone())));
        }
        let mut outcomes = comparison.measure(&footprints)?.into_iter();
        let peak = |side: usize| footprints[side].as_ref().map_or(0, |it| it.peak_bytes);
        let measurement = |(finding, side): (Result<OwnBuilds>, usize)| {
            let own_builds = finding?;
            let outcome = outcomes.next().expect("each side with a footprint has a result")?;
            Ok(self.measurement(
                outcome,
                own_builds,
                [0, side].map(|it| builds[it]),
                [0, side].map(peak),
            ))
        };
        Ok(findings.into_iter().zip(1..).map(measurement).collect())
    }

    fn measurement(
        &self,
        outcome: Outcome,
        own: OwnBuilds,
        builds: [&Built; 2],
        [baseline_peak_bytes, optimized_peak_bytes]: [u64; 2],
    ) -> Measurement {
        let [baseline_seconds, optimized_seconds] = outcome.seconds;
        let [baseline_code_bytes, optimized_code_bytes] = builds.map(|built| {
            built.main_products.iter().map(|path| code::bytes(&self.copy_of(built, path))).sum()
        });
        Measurement {
            outcome,
            baseline_seconds,
            optimized_seconds,
            baseline_code_bytes,
            optimized_code_bytes,
            baseline_peak_bytes,
            optimized_peak_bytes,
            own_builds: own,
            stack: None,
        }
    }

    /// Traces one run of a side. If it turns out to run installed copies, those are added to the
    /// files that are swapped, and it is traced again.
    fn inspect(
        &self,
        comparison: &mut Comparison,
        side: usize,
        inspector: &Inspector,
        builds: &[&Built],
        backup: &mut Backup,
    ) -> Result<(Footprint, OwnBuilds)> {
        loop {
            let footprint = match side {
                0 => self.watch_baseline(comparison, builds[0])?,
                _ => comparison.watch(side)?,
            };
            let copies = match inspector.examine(side, &comparison.sides[side], &footprint) {
                Finding::Settled(own_builds) => return Ok((footprint, own_builds)),
                Finding::Wrong(fault) => {
                    bail!(WithAnyRecipe(anyhow!("{} {fault}", comparison.sides[side].name)))
                }
                Finding::Installed(copies) => copies,
            };
            for installed in copies {
                self.observer.note(&format!(
                    "{} is a copy that the build made, so it is swapped between the builds too",
                    installed.path.display()
                ));
                backup.add(&installed.path)?;
                // The copy may be stripped or patched. The other builds have only their originals.
                copy(&installed.path, &self.copy_of(builds[installed.build], &installed.path))?;
                for (index, side) in comparison.sides.iter_mut().enumerate() {
                    let is_owner = index == installed.build;
                    let source = if is_owner { &installed.path } else { &installed.original };
                    let kept = self.copy_of(builds[index], source);
                    side.files.push(Placed { kept, path: installed.path.clone() });
                }
            }
        }
    }

    /// Traces the baseline. A measure command without a server gets that of a training command, if
    /// the two commands are the same or if it fails without one.
    fn watch_baseline(&self, comparison: &mut Comparison, baseline: &Built) -> Result<Footprint> {
        let Task { command, server: None, .. } = comparison.sides[0].task.clone() else {
            return comparison.watch(0);
        };
        let runner = Runner::of(self.config, baseline);
        let served = self.config.train.iter().filter(|training| training.server.is_some());
        let closest = served.min_by_key(|training| runner.apply(&training.command) != command);
        let Some(training) = closest else { return comparison.watch(0) };
        if runner.apply(&training.command) != command {
            if let Ok(footprint) = comparison.watch(0) {
                return Ok(footprint);
            }
            self.signals.check()?;
            self.observer
                .note("the measure command fails by itself, so it gets the server of training");
        }
        let task = Task { command, server: training.server.clone(), ready: training.ready.clone() };
        comparison.sides.iter_mut().for_each(|side| side.task = runner.apply_to_task(&task));
        comparison.watch(0)
    }

    /// How stack usage differs between the builds. `None` if their functions cannot be found, as in
    /// stripped programs.
    pub fn stack_growth(&self, before: &Built, after: &Built) -> Option<Growth> {
        let [before, after] = [before, after].map(|built| {
            let read =
                |path: &AnyPath| read_elf(&std::fs::read(self.copy_of(built, path)).ok()?).ok();
            let units: Vec<Unit> = built.main_products.iter().filter_map(read).collect();
            let unit = Unit::join(Some(units).filter(|units| !units.is_empty())?).ok()?;
            Some(pgokit_resources::Report::new(&unit, None))
        });
        Some(after?.growth_over(&before?))
    }
}
