//! How the page stores a count.

use crate::tally::Tally;
use serde_json::{Value, json};

/// See `readRuns` in `data.js`.
pub fn embed(count: Tally) -> Value {
    match count.figure() {
        Some(figure) if count.is_exact() => json!(figure),
        Some(figure) => json!([figure]),
        None if count.is_approximate => json!([0, null]),
        None => json!([count.least, (count.most < u64::MAX).then_some(count.most)]),
    }
}

pub fn embed_figure(count: u64, is_estimate: bool) -> Value {
    embed(Tally::exact(count).approximate_if(is_estimate))
}
