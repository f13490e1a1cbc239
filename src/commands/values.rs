//! Parsers for the values of flags.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use pgokit_optimize::config;
use pgokit_protocol::settings::Counters;
use pgokit_toolchain::{Passes, Tuning};
use serde::de::{DeserializeOwned, IntoDeserializer, value};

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

/// `none` stands for nothing.
pub fn tuning() -> impl TypedValueParser<Value = Option<Tuning>> {
    let names = [config::NO_TUNING].into_iter().chain(Tuning::ALL.map(Tuning::name));
    PossibleValuesParser::new(names)
        .map(|name| Tuning::ALL.into_iter().find(|it| it.name() == name))
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    config::check_percent(text.trim_end_matches('%').parse().unwrap_or(f64::NAN))
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    config::parse_seconds(text)
}
