//! The user's measurement options.

use crate::instructions;
use crate::metric::{Cost, Metric};
use anyhow::Result;
use std::time::Duration;

const DEFAULT_BUDGET_PER_SIDE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Default)]
pub struct Method {
    /// The default is wall-clock time, or CPU time for commands where the two are equivalent.
    pub metric: Option<Metric>,
    /// Exactly this many rounds, instead of as many as are needed.
    pub runs: Option<u32>,
    /// The time limit for a whole comparison.
    pub budget: Option<Duration>,
}

impl Method {
    /// Fails if a tool that it needs is missing.
    pub fn check(&self) -> Result<()> {
        match self.metric {
            Some(Metric::Cost(Cost::Instructions)) => instructions::check_tool(),
            _ => Ok(()),
        }
    }

    pub(crate) fn budget_for(&self, sides: usize) -> Duration {
        self.budget.unwrap_or(DEFAULT_BUDGET_PER_SIDE * sides as u32)
    }
}
