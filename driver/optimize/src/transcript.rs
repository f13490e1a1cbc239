//! What a command printed, and whether another run printed the same.

use anyhow::{Context, Result};
use regex::bytes::Regex;
use serde::Serialize;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

/// Only so much of an output is compared.
const MOST_BYTES: u64 = 64 << 20;

/// What a faster build rightly prints otherwise: durations, rates, the time of day, and our folders.
static OF_THE_RUN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi-u)
          \ *\d[\d.,m]*\ ?(?:[num]?s|\xc2\xb5s|[num]?secs?|(?:milli|micro|nano)?seconds?|min|minutes?|fps|\w*/s(?:ec)?)\b
        | \b(?:time|elapsed|took|duration|real|user|sys|speed|rate|throughput)\b[^\d\n]{0,12}\d[\d.,:m]*
        | \d+:\d\d(?::\d\d|\.\d+)[\d.]*
        | \.pgokit/(?:out|raw)/[^/\s]+";
    Regex::new(pattern).expect("the pattern is valid")
});

/// A hash for each line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transcript(Vec<u64>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Likeness {
    Same,
    /// The output is not repeatable, but has every line that is.
    SameWhereRepeatable,
    /// The command was stopped at its time limit.
    NotCompared,
    Differs,
}

impl Transcript {
    pub fn read(log: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read =
            std::fs::File::open(log).and_then(|it| it.take(MOST_BYTES).read_to_end(&mut bytes));
        read.with_context(|| format!("cannot read {}", log.display()))?;
        Ok(Self::of(&bytes))
    }

    fn of(output: &[u8]) -> Self {
        let hash = |line: &[u8]| {
            let mut hasher = DefaultHasher::new();
            line.hash(&mut hasher);
            hasher.finish()
        };
        Self(OF_THE_RUN.replace_all(output, &b"#"[..]).split(|&it| it == b'\n').map(hash).collect())
    }

    fn counts(&self) -> HashMap<u64, usize> {
        let mut counts = HashMap::new();
        self.0.iter().for_each(|&line| *counts.entry(line).or_default() += 1);
        counts
    }

    /// `references` are runs of builds without the profile. Only they can tell what is repeatable: a
    /// broken program may print something new each time.
    pub fn likeness(&self, references: &[Self]) -> Likeness {
        if references.contains(self) {
            return Likeness::Same;
        }
        let (own, theirs) = (self.counts(), Vec::from_iter(references.iter().map(Self::counts)));
        let times = |counts: &HashMap<u64, usize>, line| counts.get(line).copied().unwrap_or(0);
        let is_there = |line| theirs.iter().any(|counts| times(&own, line) >= times(counts, line));
        let is_repeatable = references.windows(2).all(|pair| pair[0] == pair[1]);
        if !is_repeatable && theirs[0].keys().all(is_there) {
            Likeness::SameWhereRepeatable
        } else {
            Likeness::Differs
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn likeness(own: &str, references: &[&str]) -> Likeness {
        let references = Vec::from_iter(references.iter().map(|it| Transcript::of(it.as_bytes())));
        Transcript::of(own.as_bytes()).likeness(&references)
    }

    #[test]
    fn times_and_rates_do_not_count_but_results_beside_them_do() {
        for [slow, fast] in [
            ["sum 7 in 12.5 ms", "sum 7 in  9.1 ms"],
            ["sum 7, elapsed: 12", "sum 7, elapsed: 3"],
            ["sum 7 at 310 MB/s", "sum 7 at 1290 MB/s"],
            ["sum 7\nreal\t0m1.204s", "sum 7\nreal\t0m0.900s"],
            ["built 09:41:10 sum 7", "built 09:42:00 sum 7"],
            ["p/.pgokit/out/instrumented/app: 7", "p/.pgokit/out/optimized+bolt/app: 7"],
        ] {
            assert_eq!(likeness(fast, &[slow]), Likeness::Same, "{fast}");
            assert_eq!(likeness(&fast.replace(" 7", " 8"), &[slow]), Likeness::Differs, "{fast}");
        }
    }

    #[test]
    fn only_the_references_tell_what_is_repeatable() {
        let varying = ["pid 1\nsum 7", "pid 2\nsum 7"];
        assert_eq!(likeness("pid 3\nsum 7", &varying), Likeness::SameWhereRepeatable);
        assert_eq!(likeness("pid 3\nsum 8", &varying), Likeness::Differs);
        for own in ["b\na", "a", "a\nb\nc"] {
            assert_eq!(likeness(own, &["a\nb", "a\nb"]), Likeness::Differs);
        }
    }
}
