//! Runs a baseline and its candidates in rounds, until every candidate has a result.

use crate::emulation;
use crate::footprint::Footprint;
use crate::memory;
use crate::method::Method;
use crate::metric::{Cost, Metric};
use crate::observer::Observer;
use crate::outcome::{Agreement, Outcome};
use crate::page_cache::PageCache;
use crate::placed::{self, Placed};
use crate::race::{BASELINE, Race};
use crate::schedule::{self, Schedule};
use crate::side::{Sample, Side};
use crate::signals::Signals;
use crate::statistics::{Change, median};
use crate::stopping::{ALPHA, StoppingRule};
use anyhow::Result;
use std::collections::BTreeMap;
use std::time::Instant;

const CPU: Metric = Metric::Cost(Cost::Cpu);
const WALL: Metric = Metric::Cost(Cost::Wall);

pub struct Comparison<'a> {
    /// The baseline, and then the candidates.
    pub sides: Vec<Side<'a>>,
    method: &'a Method,
    signals: &'a Signals,
    observer: &'a dyn Observer,
    began: Instant,
}

/// How the sides will be measured, as decided from their footprints.
struct Plan {
    metric: Metric,
    schedule: Schedule,
    /// For each side, the files to be placed that a traced run actually used.
    files: Vec<Vec<Placed>>,
}

impl<'a> Comparison<'a> {
    /// The time budget starts with this call.
    pub fn new(
        sides: Vec<Side<'a>>,
        method: &'a Method,
        signals: &'a Signals,
        observer: &'a dyn Observer,
    ) -> Self {
        Self { sides, method, signals, observer, began: Instant::now() }
    }

    /// Runs a side once under `ptrace`, without timing it, and leaves its files in place.
    pub fn watch(&self, side: usize) -> Result<Footprint> {
        let side = &self.sides[side];
        self.observer.detail(&format!("watching {}", side.name));
        // Sanitizers, debuggers and `sudo` fail when they are traced, so a failed run is retried
        // without tracing. A failure with any other cause will simply happen again.
        let (_, footprint) = side.run(&WALL, true, self.signals).or_else(|_| {
            self.signals.check()?;
            side.run(&WALL, false, self.signals)
        })?;
        Ok(footprint)
    }

    /// `footprints` has the result of [`Self::watch`] for each side. A candidate without a
    /// footprint is skipped. The others each get a result, in order, and the failure of one does
    /// not stop the rest. If the commands run under an emulator, the error is an
    /// [`emulation::Emulated`].
    pub fn measure(&self, footprints: &[Option<Footprint>]) -> Result<Vec<Result<Outcome>>> {
        let sides = self.sides.iter().zip(footprints);
        let traced = Vec::from_iter(sides.filter_map(|(side, it)| Some((side, it.as_ref()?))));
        if let Some(emulated) = traced.first_chunk().copied().and_then(emulation::between) {
            return Err(emulated.into());
        }
        let plan = self.plan(&traced);
        let rule = StoppingRule { metric: &plan.metric, runs: self.method.runs };
        let mut race = Race::new(rule, self.sides.len());
        (0..footprints.len())
            .filter(|&side| footprints[side].is_none())
            .for_each(|side| race.withdraw(side));
        let budget = self.method.budget_for(self.sides.len());
        let mut samples = vec![Vec::new(); self.sides.len()];
        let mut results = BTreeMap::new();
        let placed = self.sides.iter().map(|side| &side.files[..]);
        let mut page_cache = PageCache::new(footprints.iter().map(Option::as_ref).zip(placed));
        while !race.is_over() {
            self.observer.detail(&format!("round {}", samples[BASELINE].len() + 1));
            let order = race.order();
            if plan.metric != Metric::Cost(Cost::Instructions) {
                page_cache.reload(&order);
            }
            for (&side, sample) in order.iter().zip(self.run_round(&order, &plan)?) {
                match sample {
                    Ok(sample) => {
                        race.record(side, sample.figure);
                        samples[side].push(sample);
                    }
                    Err(error) if side == BASELINE => return Err(error),
                    Err(error) => {
                        race.withdraw(side);
                        results.insert(side, Err(error));
                    }
                }
            }
            for (side, change) in race.settle(self.began.elapsed() >= budget) {
                results.insert(side, Ok(self.outcome(side, change, &samples, &plan)));
            }
        }
        Ok(results.into_values().collect())
    }

    fn plan(&self, traced: &[(&Side, &Footprint)]) -> Plan {
        let named = Vec::from_iter(traced.iter().map(|&(side, it)| (&*side.name, it)));
        let is_used = |file: &&Placed| {
            file.path.canonicalize().is_ok_and(|path| named.iter().any(|(_, it)| it.touched(&path)))
        };
        let in_use = |side: &Side| side.files.iter().filter(is_used).cloned().collect();
        let files: Vec<Vec<Placed>> = self.sides.iter().map(in_use).collect();
        let mut schedule = Schedule::choose(self.method.metric.as_ref(), &named, memory::budget());
        if schedule == Schedule::SideBySide && !schedule::can_pin() {
            schedule =
                Schedule::in_turn("the system does not let commands be pinned to a core".into());
        }
        if schedule == Schedule::SideBySide
            && let Some(unbound) = files.iter().find(|it| !placed::can_bind(it, self.signals))
        {
            schedule = Schedule::in_turn(format!(
                "all builds run as {}; run them from $PGOKIT_OUT for a finer answer",
                unbound[0].path.display()
            ));
        }
        let default_metric = if schedule == Schedule::SideBySide { CPU } else { WALL };
        Plan { metric: self.method.metric.clone().unwrap_or(default_metric), schedule, files }
    }

    fn run_round(&self, order: &[usize], plan: &Plan) -> Result<Vec<Result<Sample>>> {
        let mut samples = Vec::new();
        if plan.schedule == Schedule::SideBySide {
            let line = |&side: &usize| self.sides[side].private_line(&plan.files[side]);
            let lines = order.iter().map(line).collect::<Result<Vec<_>>>()?;
            // Use this thread's core: the kernel has just woken it on the one that it thinks best.
            let mut jobs = schedule::start_together(lines, rustix::thread::sched_getcpu())?;
            // Wait for all sides first, so that reading one's output cannot disturb another's run.
            jobs.iter_mut().try_for_each(|job| job.wait(self.signals, None, None).map(drop))?;
            for (side, job) in order.iter().map(|&side| &self.sides[side]).zip(&mut jobs) {
                let ending = job.finish(&side.name, self.signals, None);
                samples.push(ending.and_then(|ending| side.sample(job, &CPU, ending.cpu)));
            }
        } else {
            for &side in order {
                let run = self.sides[side].run(&plan.metric, false, self.signals);
                self.signals.check()?;
                samples.push(run.map(|(sample, _)| sample));
            }
        }
        Ok(samples)
    }

    fn outcome(&self, side: usize, change: Change, all: &[Vec<Sample>], plan: &Plan) -> Outcome {
        let both = [&all[BASELINE], &all[side]];
        let medians = |of: fn(&Sample) -> f64| {
            both.map(|samples| median(&Vec::from_iter(samples.iter().map(of))))
        };
        let expected = all[BASELINE][0].output;
        Outcome {
            verdict: change.verdict(plan.metric.higher_is_better()),
            change,
            confidence: 1.0 - ALPHA,
            resolution_percent: change.resolution_percent(),
            runs: all[side].len(),
            medians: medians(|sample| sample.figure),
            seconds: medians(|sample| sample.seconds),
            metric: plan.metric.clone(),
            schedule: plan.schedule.clone(),
            output: match both.map(|samples| samples.iter().all(|it| it.output == expected)) {
                [false, _] => Agreement::Varies,
                [true, true] => Agreement::Agrees,
                [true, false] => Agreement::Differs,
            },
            output_files: [BASELINE, side].map(|side| self.sides[side].output_file()),
        }
    }
}
