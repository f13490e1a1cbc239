//! Tries the options that help some programs and harm others.

use crate::built::Built;
use crate::report::{Candidate, Report};
use crate::run::Run;
use anyhow::Result;
use pgokit_toolchain::Tuning;
use pgokit_toolchain::profile::Profile;

impl Run<'_> {
    /// Returns the build that is left in place: the fastest candidate, if a fresh measurement confirms it.
    pub fn tune(&mut self, profile: &Profile, plain: Built, report: &mut Report) -> Result<Built> {
        report.candidates =
            self.try_out(profile, &plain, Tuning::ALL.map(|one| vec![one]).into())?;
        let winners: Vec<Tuning> = report
            .candidates
            .iter()
            .filter(|tried| tried.wins())
            .flat_map(|tried| tried.tuning.clone())
            .collect();
        if winners.len() > 1 {
            report.candidates.extend(self.try_out(profile, &plain, vec![winners])?);
        }
        // The best of several looks better than it is, so its own measurement proves nothing.
        let promising = report
            .candidates
            .iter()
            .filter_map(|tried| Some((tried.gain()?, tried.tuning.clone())));
        if let Some((_, tuning)) = promising.max_by(|a, b| a.0.total_cmp(&b.0)) {
            let best = self.build_with(profile, &tuning)?;
            let confirming = self.measure(&format!("confirming {}", best.name), &plain, &best)?;
            let is_confirmed = confirming.is_a_win();
            report.confirmation = Some(confirming);
            if is_confirmed {
                self.config.record_tuning(&tuning)?;
                report.tuning = tuning;
                return Ok(best);
            }
        }
        self.config.record_tuning(&[])?;
        self.build_with(profile, &[])
    }

    /// Builds with each set of options, and measures all against `plain` in the same rounds.
    fn try_out(
        &mut self,
        profile: &Profile,
        plain: &Built,
        tunings: Vec<Vec<Tuning>>,
    ) -> Result<Vec<Candidate>> {
        let mut builds = Vec::new();
        for tuning in &tunings {
            builds.push(self.build_with(profile, tuning));
            self.signals.check()?;
        }
        let built = Vec::from_iter(builds.iter().flatten());
        let mut results = self.measure_each("measuring the candidates", plain, &built)?.into_iter();
        let candidate = |(tuning, built): (Vec<Tuning>, Result<Built>)| match built
            .and_then(|_| results.next().expect("each build has a result"))
        {
            Ok(measured) => Candidate { tuning, measurement: Some(measured), failure: None },
            Err(error) => {
                self.observer.note(&format!("a candidate is left out: {error:#}"));
                let failure = format!("{error:#}").lines().next().map(str::to_owned);
                Candidate { tuning, measurement: None, failure }
            }
        };
        Ok(tunings.into_iter().zip(builds).map(candidate).collect())
    }
}
