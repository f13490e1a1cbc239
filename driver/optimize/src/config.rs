//! Reads and updates `pgokit.toml`.

use anyhow::{Context, Result, anyhow};
use pgokit_measure::{Condition, Cost, Gate, MAX_RUNS, MIN_RUNS, Method, Metric, Pattern, Task};
use pgokit_plan::Passes;
use pgokit_protocol::settings::Counters;
use pgokit_system::files;
use pgokit_transforms::Transform;
use pgokit_transforms::recipe::{Allocator, Extras, Recipe};
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;
use toml_edit::DocumentMut;

pub const FILE_NAME: &str = "pgokit.toml";
const MAX_BYTES: u64 = 1 << 20;

/// The settings of `pgokit optimize`. Command-line flags override the file, so every key is
/// optional.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    pub build: Option<String>,
    pub clean: Option<String>,
    /// The project's own tests, which the optimized build must pass.
    #[serde(deserialize_with = "commands", skip_serializing_if = "Vec::is_empty")]
    pub check: Vec<String>,
    /// Whether the optimized build must pass the training commands too.
    pub rerun: Option<bool>,
    pub measure: Option<String>,
    /// Runs while `measure` does, and while each training command without a server of its own does.
    pub server: Option<String>,
    /// Succeeds once that server can be used.
    pub ready: Option<String>,
    /// A command prefix, such as an emulator, for the build's programs in the commands above and in
    /// training.
    pub runner: Option<String>,
    pub metric: Option<Cost>,
    pub higher: Option<Pattern>,
    pub lower: Option<Pattern>,
    /// In seconds.
    #[serde(deserialize_with = "seconds")]
    pub budget: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub require: Vec<Condition>,
    #[serde(deserialize_with = "percent")]
    pub margin: Option<f64>,
    #[serde(deserialize_with = "runs")]
    pub runs: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<PathBuf>,
    #[serde(deserialize_with = "percent")]
    pub min_applied: Option<f64>,
    pub passes: Option<Passes>,
    pub counters: Option<Counters>,
    /// Whether training is sampled, and nothing is instrumented.
    pub sample: Option<bool>,
    pub exact: Option<bool>,
    pub partial: Option<bool>,
    pub explain: Option<bool>,
    #[serde(deserialize_with = "tunings")]
    pub tuning: Option<Vec<Transform>>,
    pub allocator: Option<Allocator>,
    /// Whether `allocator` is the choice of an earlier search, which the next one need not keep.
    #[serde(skip)]
    pub allocator_is_tuned: bool,
    pub cpu_clones: Option<bool>,
    #[serde(deserialize_with = "trainings")]
    pub train: Vec<Training>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Training {
    pub command: String,
    pub weight: Option<NonZeroU64>,
    /// In seconds. A command that reaches it is stopped, and its counts are kept.
    #[serde(default, deserialize_with = "seconds")]
    pub time_limit: Option<f64>,
    /// Runs while `command` does.
    pub server: Option<String>,
    /// Succeeds once the server can be used.
    pub ready: Option<String>,
}

impl Training {
    pub fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), ..Self::default() }
    }
}

pub fn check_percent(value: f64) -> Result<f64, &'static str> {
    (0.0..=100.0).contains(&value).then_some(value).ok_or("expected a percentage from 0 to 100")
}

fn check_seconds(value: f64) -> Result<f64, &'static str> {
    (value > 0.0 && value < 1e9 && Duration::try_from_secs_f64(value).is_ok())
        .then_some(value)
        .ok_or("expected a number of seconds above 0, or a time such as 10m")
}

fn percent<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    check_percent(f64::deserialize(input)?).map(Some).map_err(de::Error::custom)
}

/// Seconds, or a length of time such as `10m` or `1h 30m`.
pub fn parse_seconds(text: &str) -> Result<f64, &'static str> {
    let spelled = || humantime::parse_duration(text).map(|length| length.as_secs_f64());
    check_seconds(text.parse().or_else(|_| spelled()).unwrap_or(f64::NAN))
}

fn seconds<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    let seconds = match toml::Value::deserialize(input)? {
        toml::Value::String(text) => parse_seconds(&text),
        number => parse_seconds(&number.to_string()),
    };
    seconds.map(Some).map_err(de::Error::custom)
}

/// The name of the empty list, on the command line and in the file.
pub const NO_TUNING: &str = "none";

fn tunings<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<Transform>>, D::Error> {
    let names = Vec::<String>::deserialize(input)?.into_iter().filter(|name| name != NO_TUNING);
    names.map(|name| Transform::tuning_named(&name)).collect::<Result<_, _>>().map(Some)
}

fn runs<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u32>, D::Error> {
    let runs = Some(u32::deserialize(input)?).filter(|runs| (MIN_RUNS..=MAX_RUNS).contains(runs));
    runs.map(Some)
        .ok_or_else(|| de::Error::custom(format_args!("expected {MIN_RUNS} to {MAX_RUNS} runs")))
}

fn commands<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    match toml::Value::deserialize(input)? {
        toml::Value::String(command) => Ok(vec![command]),
        list => {
            list.try_into().map_err(|_| de::Error::custom("expected a command, or a list of them"))
        }
    }
}

/// Accepts a command, a table, or a list of those. An untagged enum would lose the position of an
/// error.
fn trainings<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Training>, D::Error> {
    #[derive(Deserialize)]
    struct Item(#[serde(deserialize_with = "trainings")] Vec<Training>);
    struct Any;
    impl<'de> Visitor<'de> for Any {
        type Value = Vec<Training>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a command, a table with `command`, or a list of those")
        }

        fn visit_str<E>(self, command: &str) -> Result<Self::Value, E> {
            Ok(vec![Training::new(command)])
        }

        fn visit_map<M: MapAccess<'de>>(self, table: M) -> Result<Self::Value, M::Error> {
            Training::deserialize(de::value::MapAccessDeserializer::new(table))
                .map(|training| vec![training])
        }

        fn visit_seq<S: de::SeqAccess<'de>>(self, mut list: S) -> Result<Self::Value, S::Error> {
            let mut all = Vec::new();
            while let Some(Item(trainings)) = list.next_element()? {
                all.extend(trainings);
            }
            Ok(all)
        }
    }
    input.deserialize_any(Any)
}

/// Reads the file, allowing for a byte order mark or UTF-16. `None` if there is no file.
fn read_text(path: &Path) -> Result<Option<String>> {
    let bytes = match files::read_prefix(path, MAX_BYTES + 1) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    anyhow::ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "{} is over the limit of 1 MiB; move long commands into scripts",
        path.display()
    );
    let text = String::from_utf8(pgokit_io::decoded(&bytes).into_owned());
    let text = text.map_err(|_| anyhow!("{} is not text; save it as UTF-8", path.display()))?;
    Ok(Some(text))
}

impl Config {
    /// The settings of the current folder, which are empty without a file.
    pub fn load() -> Result<Self> {
        Self::load_if_there().map(Option::unwrap_or_default)
    }

    pub fn load_if_there() -> Result<Option<Self>> {
        read_text(Path::new(FILE_NAME))?.map(|text| Self::parse(&text)).transpose()
    }

    pub(crate) fn build_command(&self) -> Result<&str> {
        let build = self.build.as_deref();
        build.context("there is no build command; pass --build, or run `pgokit init`")
    }

    pub fn method(&self) -> Result<Method> {
        let mut metrics = (self.metric.map(Metric::Cost).into_iter())
            .chain(self.higher.clone().map(Metric::Higher))
            .chain(self.lower.clone().map(Metric::Lower));
        let metric = metrics.next();
        anyhow::ensure!(
            metrics.next().is_none(),
            "{FILE_NAME} has more than one of `metric`, `higher` and `lower`; keep one"
        );
        Ok(Method { metric, runs: self.runs, budget: self.budget.map(Duration::from_secs_f64) })
    }

    /// The training commands, with the top-level `server` and `ready` filled in where they apply.
    pub(crate) fn served_training(&self) -> Vec<Training> {
        let served = |training: &Training| {
            let has_another = training.server.is_some() && self.server.is_some();
            let ready = if has_another { None } else { self.ready.clone() };
            Training {
                server: training.server.clone().or(self.server.clone()),
                ready: training.ready.clone().or(ready),
                ..training.clone()
            }
        };
        self.train.iter().map(served).collect()
    }

    /// One run of a measurement.
    pub(crate) fn task(&self) -> Task {
        let command = self.measure.clone().unwrap_or_default();
        Task { command, server: self.server.clone(), ready: self.ready.clone() }
    }

    pub(crate) fn extras(&self) -> Extras {
        let allocator = self.allocator.filter(|&allocator| allocator != Allocator::System);
        Extras { allocator, cpu_clones: self.cpu_clones == Some(true) }
    }

    pub(crate) fn samples(&self) -> bool {
        self.sample == Some(true)
    }

    pub fn gate(&self) -> Gate {
        Gate { conditions: self.require.clone(), margin_percent: self.margin }
    }

    fn parse(text: &str) -> Result<Self> {
        // A carriage return would otherwise end up within commands of several lines.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let config: Self = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = 1 + before.matches('\n').count();
            anyhow!("{FILE_NAME}:{line}: {}", with_suggestion(error.message()))
        })?;
        Ok(Self { allocator_is_tuned: has_tuned_allocator(&text.parse()?), ..config })
    }

    /// Sets `tuning` and `allocator` in the file, and keeps the rest of it. A new file gets all these settings.
    pub(crate) fn record_tuning(&self, recipe: &Recipe) -> Result<()> {
        let path = Path::new(FILE_NAME);
        let old = read_text(path)?
            .map_or_else(|| toml::to_string(self).context("a setting is not UTF-8"), Ok)?;
        let mut document: DocumentMut =
            old.parse().with_context(|| format!("{FILE_NAME} has changed and cannot be read"))?;
        let names = toml_edit::Array::from_iter(recipe.tuning().into_iter().map(Transform::name));
        document["tuning"] = toml_edit::value(names);
        if has_tuned_allocator(&document) {
            document.remove("allocator");
        }
        if recipe.has(Transform::Mimalloc) && !document.contains_key("allocator") {
            let name = toml_edit::Value::from(Transform::Mimalloc.name());
            let comment = if self.allocator.is_some() { "" } else { TUNED_COMMENT };
            document["allocator"] = name.decorated(" ", comment).into();
        }
        let text = document.to_string().replace("\r\n", "\n");
        let text = if old.contains("\r\n") { text.replace('\n', "\r\n") } else { text };
        files::write_output(path, text.as_bytes())
    }
}

/// Follows the value of `allocator` if `--tune` wrote it. Without it, the key is the user's demand.
const TUNED_COMMENT: &str = " # chosen by --tune";

fn has_tuned_allocator(document: &DocumentMut) -> bool {
    let comment = || document.get("allocator")?.as_value()?.decor().suffix()?.as_str();
    comment().is_some_and(|comment| comment.trim() == TUNED_COMMENT.trim())
}

/// Turns serde's error for an unknown key or value into a "did you mean". That error quotes the
/// unknown name first, and then each valid one.
fn with_suggestion(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let what = if message.starts_with("unknown field") { "key" } else { "value" };
    let unknown = quoted.next().unwrap_or_default();
    let similarity = |known: &&str| strsim::jaro_winkler(unknown, known);
    match quoted.max_by(|a, b| similarity(a).total_cmp(&similarity(b))) {
        Some(known) if message.starts_with("unknown ") => {
            format!("unknown {what} `{unknown}`; did you mean `{known}`?")
        }
        _ => message.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn training_takes_three_forms() {
        let weighted =
            Training { weight: NonZeroU64::new(2), time_limit: Some(5.0), ..Training::new("b") };
        for text in [
            "train = ['a', {command = 'b', weight = 2, time-limit = 5}]",
            "[[train]]\ncommand = 'a'\n[[train]]\ncommand = 'b'\nweight = 2\ntime-limit = 5.0",
        ] {
            assert_eq!(Config::parse(text).unwrap().train, [Training::new("a"), weighted.clone()]);
        }
        assert_eq!(Config::parse("train = 'a'").unwrap().train, [Training::new("a")]);
    }

    #[test]
    fn errors_have_their_line_and_the_nearest_name() {
        for (text, expected) in [
            (
                "build = 'x'\r\n\r\nmesure = 'y'",
                "pgokit.toml:3: unknown key `mesure`; did you mean `measure`?",
            ),
            (
                "[[train]]\ncommand = 'a'\ntime_limit = 3",
                "pgokit.toml:3: unknown key `time_limit`; did you mean `time-limit`?",
            ),
            (
                "\ncounters = 'atomc'",
                "pgokit.toml:2: unknown value `atomc`; did you mean `atomic`?",
            ),
            (
                "[train]\ncommand = 'a'\nsever = 'b'",
                "pgokit.toml:3: unknown key `sever`; did you mean `server`?",
            ),
            ("require = ['fastr']", "pgokit.toml:1: unknown value `fastr`; did you mean `faster`?"),
            ("min-applied = 101", "pgokit.toml:1: expected a percentage from 0 to 100"),
        ] {
            assert_eq!(Config::parse(text).unwrap_err().to_string(), expected);
        }
    }

    #[test]
    fn what_is_written_reads_back() {
        let config = Config {
            build: Some("make".into()),
            train: vec![Training::new("a")],
            tuning: Some(vec![Transform::ThinLto]),
            higher: Some(r"(\d+) requests".parse().unwrap()),
            require: vec![Condition::NoSlower],
            ..Config::default()
        };
        assert_eq!(Config::parse(&toml::to_string(&config).unwrap()).unwrap(), config);
    }
}
