//! Tries the options that help some programs and harm others.

use crate::Run;
use crate::build::Built;
use crate::report::{Agreement, Candidate, Report};
use crate::statistics::Verdict;
use anyhow::Result;
use pgokit_toolchain::Tuning;
use pgokit_toolchain::profile::Profile;

impl Run<'_> {
    /// Returns the build that is left in place: the fastest candidate, if a fresh measurement confirms it.
    pub fn tune(&mut self, profile: &Profile, plain: Built, report: &mut Report) -> Result<Built> {
        for tuning in Tuning::ALL {
            report.candidates.push(self.try_out(profile, &plain, vec![tuning])?);
        }
        let winners: Vec<Tuning> = report
            .candidates
            .iter()
            .filter(|tried| tried.wins())
            .flat_map(|tried| tried.tuning.clone())
            .collect();
        if winners.len() > 1 {
            report.candidates.push(self.try_out(profile, &plain, winners)?);
        }
        // The best of several looks better than it is, so its own measurement proves nothing.
        let promising = report
            .candidates
            .iter()
            .filter_map(|tried| Some((tried.gain()?, tried.tuning.clone())));
        if let Some((_, tuning)) = promising.max_by(|a, b| a.0.total_cmp(&b.0)) {
            let best = self.build_with(profile, &tuning)?;
            let confirming =
                self.measure(&format!("confirming {}", best.name), &plain, &best, &best)?;
            let is_confirmed =
                confirming.verdict == Verdict::Faster && confirming.output != Agreement::Differs;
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

    fn try_out(
        &mut self,
        profile: &Profile,
        plain: &Built,
        tuning: Vec<Tuning>,
    ) -> Result<Candidate> {
        let measured = self.build_with(profile, &tuning).and_then(|built| {
            self.measure(&format!("measuring {}", built.name), plain, &built, &built)
        });
        self.signals.check()?;
        Ok(match measured {
            Ok(measurement) => Candidate { tuning, measurement: Some(measurement), failure: None },
            Err(error) => {
                self.observer.note(&format!("this candidate is left out: {error:#}"));
                Candidate {
                    tuning,
                    measurement: None,
                    failure: format!("{error:#}").lines().next().map(str::to_owned),
                }
            }
        })
    }
}
