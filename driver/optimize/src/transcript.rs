//! Compares the output of a command between runs, ignoring timings and other lines that vary.

use anyhow::{Context, Result};
use pgokit_system::files;
use regex::bytes::{Captures, Regex};
use serde::Serialize;
use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::Path;
use std::sync::LazyLock;

/// Only so much of an output is compared.
const MAX_BYTES: u64 = 64 << 20;

/// Matches the output that may legitimately differ in a faster build: durations, rates, the time of
/// day, and our own folders.
static VARYING_OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi-u)
          \s*\d+\s+[\d.]+\ ?[num]?s/op\b
        | \ *\d+m\ \d+s\b
        | \ *\d[\d.,m]*\ ?(?:[num]?s|\xc2\xb5s|[num]?secs?|(?:milli|micro|nano)?seconds?|min|minutes?|fps|\w*/s(?:ec)?)\b
        | \b(?:time|elapsed|took|duration|real|user|sys|speed|rate|throughput)\b[^\d\n]{0,12}\d[\d.,:m]*
        | \d+:\d\d(?::\d\d|\.\d+)[\d.]*
        | \.pgokit/(?:out|raw)/[^/\s]+";
    Regex::new(pattern).expect("the pattern is valid")
});

/// A message of the runtime or the wrapper. Each is written in one piece, so it may interrupt a line of
/// the program's.
static OWN_MESSAGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)pgokit: ([^\n]*)\n").expect("the pattern is valid"));

/// Cargo prints this only if another Cargo happens to be running on the machine.
static LOCK_WAIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m-u)^[^\n]*Blocking[^\n]* waiting for file lock on [^\n]*\n")
        .expect("the pattern is valid")
});

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\s*\d[\d.]*").expect("the pattern is valid"));

/// If this many lines vary between runs, the output is taken for a table of measurements. A short
/// number in it may then repeat by coincidence, or because it is a benchmark's round iteration
/// count, so it is ignored.
const MIN_NOISY_LINES: usize = 3;
/// A number with more significant digits than this does not repeat by coincidence.
const MAX_SHORT_DIGITS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transcript(Vec<Line>);

/// Two hashes of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Line {
    exact: u64,
    without_short_numbers: u64,
}

impl Line {
    fn of(text: &[u8]) -> Self {
        let hash = |text: &[u8]| BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
        let unless_short = |number: &Captures| {
            let digits = number[0].iter().filter(|byte| byte.is_ascii_digit());
            let digits = String::from_iter(digits.map(|&digit| char::from(digit)));
            let is_short = digits.trim_matches('0').len() <= MAX_SHORT_DIGITS;
            if is_short { b"#".to_vec() } else { number[0].to_vec() }
        };
        let masked = NUMBER.replace_all(text, unless_short);
        Self { exact: hash(text), without_short_numbers: hash(&masked) }
    }
}

fn counts<T: Eq + Hash>(items: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum OutputMatch {
    Same,
    /// The output varies between runs, but has every line that does not vary.
    SameWhereRepeatable,
    /// The command was stopped at its time limit.
    NotCompared,
    Differs,
}

fn read_log(log: &Path) -> Result<Vec<u8>> {
    files::read_prefix(log, MAX_BYTES).with_context(|| format!("cannot read {}", log.display()))
}

/// The distinct messages of the runtime and the wrapper in a log.
pub fn own_messages(log: &Path) -> Result<BTreeSet<String>> {
    let text = |found: Captures| String::from_utf8_lossy(&found[1]).into_owned();
    Ok(OWN_MESSAGE.captures_iter(&read_log(log)?).map(text).collect())
}

impl Transcript {
    pub fn read(log: &Path) -> Result<Self> {
        Ok(Self::of(&read_log(log)?))
    }

    fn of(output: &[u8]) -> Self {
        let output = OWN_MESSAGE.replace_all(output, &b""[..]);
        let output = LOCK_WAIT.replace_all(&output, &b""[..]);
        let masked = VARYING_OUTPUT.replace_all(&output, &b"#"[..]);
        Self(masked.split(|&byte| byte == b'\n').map(Line::of).collect())
    }

    /// The multiset intersection of the references' lines.
    fn common_lines(references: &[Self]) -> Vec<Line> {
        let each = Vec::from_iter(references.iter().map(|it| counts(it.0.iter().copied())));
        let times = |line| each.iter().map(|counts| counts.get(line).copied().unwrap_or(0)).min();
        let repeated = |line| std::iter::repeat_n(line, times(line).unwrap_or(0));
        each[0].keys().flat_map(repeated).copied().collect()
    }

    /// `references` are runs of builds without the profile. Only they can tell what is repeatable:
    /// a broken program may print something new each time.
    pub fn compare(&self, references: &[Self]) -> OutputMatch {
        if references.contains(self) {
            return OutputMatch::Same;
        }
        if references.windows(2).all(|pair| pair[0] == pair[1]) {
            return OutputMatch::Differs;
        }
        let common = Self::common_lines(references);
        let is_noisy = references[0].0.len() - common.len() >= MIN_NOISY_LINES;
        let key = |line: &Line| if is_noisy { line.without_short_numbers } else { line.exact };
        let [own, needed] = [&self.0, &common].map(|lines| counts(lines.iter().map(key)));
        match needed.iter().all(|(line, times)| own.get(line) >= Some(times)) {
            true => OutputMatch::SameWhereRepeatable,
            false => OutputMatch::Differs,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(own: &str, references: &[&str]) -> OutputMatch {
        let references = Vec::from_iter(references.iter().map(|it| Transcript::of(it.as_bytes())));
        Transcript::of(own.as_bytes()).compare(&references)
    }

    #[test]
    fn times_and_rates_do_not_count_but_results_beside_them_do() {
        for [slow, fast] in [
            ["sum 7 in 12.5 ms", "sum 7 in  9.1 ms"],
            ["sum 7 in 1m 02s", "sum 7 in 58.31s"],
            ["    Blocking waiting for file lock on package cache\nsum 7", "sum 7"],
            ["sum 7, elapsed: 12", "sum 7, elapsed: 3"],
            ["sum 7 at 310 MB/s", "sum 7 at 1290 MB/s"],
            ["sum 7\nreal\t0m1.204s", "sum 7\nreal\t0m0.900s"],
            ["sum 7\t2000000\t 85 ns/op", "sum 7\t50000000\t 31 ns/op"],
            ["built 09:41:10 sum 7", "built 09:42:00 sum 7"],
            ["p/.pgokit/out/instrumented/app: 7", "p/.pgokit/out/optimized+bolt/app: 7"],
        ] {
            assert_eq!(compare(fast, &[slow]), OutputMatch::Same, "{fast}");
            assert_eq!(compare(&fast.replace(" 7", " 8"), &[slow]), OutputMatch::Differs, "{fast}");
        }
    }

    #[test]
    fn a_message_of_the_runtime_is_not_part_of_the_output() {
        assert_eq!(compare("sum 7\n", &["sum pgokit: no room\n7\n"]), OutputMatch::Same);
    }

    #[test]
    fn in_a_table_of_measurements_only_long_numbers_are_results() {
        let tables = ["a 5000\nb 12\nc 31\nd 9\nsum 71342", "a 5000\nb 14\nc 30\nd 8\nsum 71342"];
        let faster = "a 20000\nb 7\nc 21\nd 4\nsum 71342";
        assert_eq!(compare(faster, &tables), OutputMatch::SameWhereRepeatable);
        assert_eq!(compare(&faster.replace("71342", "71343"), &tables), OutputMatch::Differs);
    }

    #[test]
    fn only_the_references_tell_what_is_repeatable() {
        let varying = ["pid 1\nsum 7", "pid 2\nsum 7"];
        assert_eq!(compare("pid 3\nsum 7", &varying), OutputMatch::SameWhereRepeatable);
        assert_eq!(compare("pid 3\nsum 8", &varying), OutputMatch::Differs);
        for own in ["b\na", "a", "a\nb\nc"] {
            assert_eq!(compare(own, &["a\nb", "a\nb"]), OutputMatch::Differs);
        }
    }
}
