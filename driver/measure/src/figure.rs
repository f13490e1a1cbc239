//! Extracts a benchmark's own score, such as requests per second, from its output.

use anyhow::{Context, Result, bail, ensure};
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::sync::LazyLock;

/// Matches digits with any of the usual separators, so that a number in an unsupported format is
/// rejected as a whole instead of being read in part.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"-?\.?[0-9]+([.,_'][0-9]+)*([eE][-+]?[0-9]+)?").expect("the pattern is valid")
});
static GROUPED_BY_COMMAS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?$").expect("the pattern is valid")
});

/// A regular expression whose first group, or else whose whole match, holds a number.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(Regex);

impl std::str::FromStr for Pattern {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        RegexBuilder::new(text).multi_line(true).crlf(true).build().map(Self)
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Pattern {
    /// Returns the number in the last match, since progress reports come before the final result.
    /// Standard error is searched only if standard output has no match.
    pub(crate) fn figure(&self, stdout: &[u8], stderr: &[u8]) -> Result<f64> {
        let last_match =
            |output| self.0.captures_iter(output).filter(|all| !all[0].is_empty()).last();
        let Some(groups) = last_match(stdout).or_else(|| last_match(stderr)) else {
            bail!("nothing in the output matches `{}`", self.0);
        };
        let text = groups.iter().skip(1).flatten().next().map_or(&groups[0], |it| it.as_bytes());
        let shown: String = String::from_utf8_lossy(text).chars().take(80).collect();
        let mut numbers = NUMBER.find_iter(text);
        let (Some(number), None) = (numbers.next(), numbers.next()) else {
            bail!("`{}` matches `{shown}`, which is not one number; put a group around it", self.0);
        };
        let mut digits = String::from_utf8_lossy(number.as_bytes()).replace(['_', '\''], "");
        if GROUPED_BY_COMMAS.is_match(digits.as_bytes()) {
            digits = digits.replace(',', "");
        }
        let figure: f64 = digits.parse().ok().with_context(|| {
            format!("cannot read `{shown}` as a number; for a decimal point, set LC_ALL=C")
        })?;
        ensure!(
            figure.is_normal() && figure > 0.0,
            "the figure is `{shown}`, and only figures above 0 have a ratio"
        );
        Ok(figure)
    }

    /// `output` without the matches, which are expected to vary.
    pub(crate) fn remove_matches<'a>(&self, output: &'a [u8]) -> Cow<'a, [u8]> {
        self.0.replace_all(output, b"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figure(pattern: &str, stdout: &str) -> Result<f64> {
        pattern.parse::<Pattern>()?.figure(stdout.as_bytes(), b"on stderr: 7\n")
    }

    #[test]
    fn reads_figures_as_benchmarks_print_them() {
        for (pattern, output, expected) in [
            (r"([\d.]+) requests per", "GET: rps=9.0\rGET: 8130.08 requests per second\n", 8130.08),
            (r"score: \S+", "score: 1\nscore: 2.5e3\n", 2500.0),
            (r"bench:\s+(\S+) ns", "bench:   1,234,567.50 ns/iter (+/- 9)", 1_234_567.5),
            (r"^took (.*)$", "took .25s\r\nand more\r\n", 0.25),
            (r"a=(\d+)|b=(\d+)", "b=4", 4.0),
            (r"[0-9.]*", "12.5\n", 12.5),
            (r"stderr: (\d+)", "nothing", 7.0),
        ] {
            assert_eq!(figure(pattern, output).unwrap(), expected, "{pattern}");
        }
    }

    #[test]
    fn refuses_what_it_could_misread() {
        for (pattern, output, expected) in [
            ("absent", "1", "nothing in the output matches"),
            (r"p\d+ \S+", "p50 3", "not one number"),
            (r"t=(\S+)", "t=nan", "not one number"),
            (r"t=(\S+)", "t=1,5", "LC_ALL=C"),
            (r"t=(\S+)", "t=0,125", "LC_ALL=C"),
            (r"t=(\S+)", "t=-3", "above 0"),
            (r"t=(\S+)", "t=0.00", "above 0"),
            (r"t=(\S+)", "t=1e999", "above 0"),
        ] {
            let error = figure(pattern, output).unwrap_err().to_string();
            assert!(error.contains(expected), "{output}: {error}");
        }
    }
}
