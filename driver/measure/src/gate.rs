//! `--require`: the conditions that the outcome of a comparison must meet.

use crate::outcome::{Agreement, Outcome};
use crate::statistics::Verdict;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

const DEFAULT_MARGIN_PERCENT: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    Faster,
    NoSlower,
    SameOutput,
}

#[derive(Clone, Debug, Default)]
pub struct Gate {
    pub conditions: Vec<Condition>,
    /// A measurement cannot prove that two things are equal. So `no-slower` is met if the verdict
    /// is not "slower" and the confidence interval excludes a slowdown of more than this.
    pub margin_percent: Option<f64>,
}

impl Gate {
    /// Returns an error that lists every unmet condition.
    pub fn check(&self, outcome: &Outcome) -> Result<()> {
        let unmet: Vec<String> =
            self.conditions.iter().filter_map(|&each| self.violation(each, outcome)).collect();
        ensure!(unmet.is_empty(), "--require is not met: {}", unmet.join("; "));
        Ok(())
    }

    fn violation(&self, condition: Condition, outcome: &Outcome) -> Option<String> {
        let margin = self.margin_percent.unwrap_or(DEFAULT_MARGIN_PERCENT);
        match (condition, outcome.verdict, outcome.output) {
            (Condition::Faster, Verdict::Faster, _) => None,
            (Condition::Faster, ..) => Some(format!("faster: it is {}", outcome.headline())),
            (Condition::NoSlower, Verdict::Slower, _) => {
                Some(format!("no-slower: it is {}", outcome.headline()))
            }
            (Condition::NoSlower, ..) if outcome.worst_loss_percent() > margin => Some(format!(
                "no-slower: the noise leaves room for a loss of {:.1}%, over the --margin of {margin}%, so raise that, --budget or --runs",
                outcome.worst_loss_percent()
            )),
            (Condition::NoSlower, ..) | (Condition::SameOutput, _, Agreement::Agrees) => None,
            (Condition::SameOutput, _, Agreement::Differs) => {
                Some("same-output: the output differs".to_owned())
            }
            (Condition::SameOutput, _, Agreement::Varies) => Some(
                "same-output: the output varies from run to run, so filter out what does"
                    .to_owned(),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metric::{Cost, Metric};
    use crate::schedule::Schedule;
    use crate::statistics::Change;

    fn conditions_met(
        metric: Metric,
        low_percent: f64,
        high_percent: f64,
        output: Agreement,
    ) -> [bool; 3] {
        let change =
            Change { percent: low_percent.midpoint(high_percent), low_percent, high_percent };
        let outcome = Outcome {
            verdict: change.verdict(metric.higher_is_better()),
            change,
            confidence: 0.99,
            resolution_percent: change.resolution_percent(),
            runs: 8,
            metric,
            medians: [1.0; 2],
            seconds: [1.0; 2],
            schedule: Schedule::SideBySide,
            output,
            output_files: Default::default(),
        };
        [Condition::Faster, Condition::NoSlower, Condition::SameOutput].map(|condition| {
            Gate { conditions: vec![condition], margin_percent: None }.check(&outcome).is_ok()
        })
    }

    #[test]
    fn a_condition_is_met_only_if_the_interval_proves_it() {
        let (time, score) = (|| Metric::Cost(Cost::Wall), || Metric::Higher("x".parse().unwrap()));
        assert_eq!(conditions_met(time(), -9.0, -1.0, Agreement::Agrees), [true, true, true]);
        assert_eq!(conditions_met(time(), -9.0, 1.0, Agreement::Differs), [false, true, false]);
        assert_eq!(conditions_met(time(), -1.0, 9.0, Agreement::Varies), [false, false, false]);
        assert_eq!(conditions_met(time(), 1.0, 2.0, Agreement::Agrees), [false, false, true]);
        assert_eq!(conditions_met(score(), 1.0, 9.0, Agreement::Agrees), [true, true, true]);
        assert_eq!(conditions_met(score(), -1.0, 9.0, Agreement::Agrees), [false, true, true]);
        assert_eq!(conditions_met(score(), -9.0, 1.0, Agreement::Agrees), [false, false, true]);
    }
}
