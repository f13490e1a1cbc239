//! Parsers for the values of flags.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use pgokit_optimize::config;
use pgokit_plan::Passes;
use pgokit_protocol::settings::Counters;
use pgokit_transforms::Transform;
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use std::time::Duration;

pub use config::parse_seconds as seconds;

/// One of `names`, as `pgokit.toml` spells it.
pub fn named<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: impl Into<PossibleValuesParser>,
) -> impl TypedValueParser<Value = T> {
    names
        .into()
        .try_map(|name| T::deserialize(IntoDeserializer::<value::Error>::into_deserializer(name)))
}

pub fn counters() -> impl TypedValueParser<Value = Counters> {
    named(["per-thread", "shared", "atomic"])
}

pub fn passes() -> impl TypedValueParser<Value = Passes> {
    named(["auto", "own", "compiler"])
}

/// A transform's name, or `none`, which parses to `None`.
pub fn tuning() -> impl TypedValueParser<Value = Option<Transform>> {
    let none = PossibleValue::new(config::NO_TUNING)
        .help("Only apply the profile, as LLVM's own PGO does");
    let names = Transform::tunings().map(|it| PossibleValue::new(it.name()).help(it.row().about));
    PossibleValuesParser::new([none].into_iter().chain(names)).map(|name| Transform::named(&name))
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    config::check_percent(text.trim_end_matches('%').parse().unwrap_or(f64::NAN))
}

/// Seconds, or a time with units such as `90s` or `1h 30m`.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed =
        seconds(text).map(Duration::from_secs_f64).ok().or(humantime::parse_duration(text).ok());
    parsed.filter(|it| !it.is_zero()).ok_or("expected a time such as 30s or 5m")
}
