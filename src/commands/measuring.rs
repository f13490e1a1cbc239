//! The flags that `optimize` and `compare` share.

use super::values;
use pgokit_measure::{Condition, Cost, MAX_RUNS, MIN_RUNS, Pattern};
use pgokit_optimize::config::Config;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// What to compare [default: wall, or cpu for commands that only compute on one core]
    #[arg(long, value_parser = values::named::<Cost>(["wall", "cpu", "instructions"]))]
    #[arg(conflicts_with_all = ["higher", "lower"])]
    metric: Option<Cost>,
    /// Compare a number that the command prints, where higher is better: the first capture group of
    /// the last match
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, conflicts_with = "lower")]
    higher: Option<Pattern>,
    /// Like --higher, but lower is better
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    lower: Option<Pattern>,
    /// Run each side exactly this often [default: until the answer is clear or the budget is spent]
    #[arg(long, value_name = "N", conflicts_with = "budget")]
    #[arg(value_parser = clap::value_parser!(u32).range(i64::from(MIN_RUNS)..=MAX_RUNS.into()))]
    runs: Option<u32>,
    /// Stop measuring after this time, but not before 9 rounds; with --tune, the time for the whole
    /// command. In seconds, or a time such as 10m [default: 20 seconds for each side]
    #[arg(long, value_name = "TIME", value_parser = values::seconds)]
    budget: Option<f64>,
    /// Fail unless the measurement shows all of these
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    #[arg(value_parser = values::named::<Condition>(["faster", "no-slower", "same-output"]))]
    require: Vec<Condition>,
    /// The slowdown that no-slower must rule out [default: 5]
    #[arg(long, value_name = "PERCENT", value_parser = values::percent)]
    margin: Option<f64>,
}

impl Options {
    /// Overrides `config` with these flags. Settings that exclude each other are replaced as a
    /// group.
    pub fn over(&self, mut config: Config) -> Config {
        if self.metric.is_some() || self.higher.is_some() || self.lower.is_some() {
            (config.metric, config.higher, config.lower) =
                (self.metric, self.higher.clone(), self.lower.clone());
        }
        if self.runs.is_some() || self.budget.is_some() {
            (config.runs, config.budget) = (self.runs, self.budget);
        }
        if !self.require.is_empty() {
            config.require.clone_from(&self.require);
        }
        config.margin = self.margin.or(config.margin);
        config
    }
}
