//! A sample profile as the JSON that LLVM prints.

use crate::names;
use pgokit_sample_profile::{Context, Location, Name, Names, Samples};
use serde::Serialize;
use std::io::{self, Write};

#[derive(Serialize)]
struct Function {
    name: String,
    total: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    head: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    body: Vec<Line<u64>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    callsites: Vec<Line<[Function; 1]>>,
}

#[derive(Serialize)]
struct Line<T> {
    line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    discriminator: Option<u32>,
    samples: T,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<Target>,
}

#[derive(Serialize)]
struct Target {
    function: String,
    samples: u64,
}

impl<T> Line<T> {
    fn new(Location { line, discriminator }: Location, samples: T, calls: Vec<Target>) -> Self {
        Self { line, discriminator: (discriminator != 0).then_some(discriminator), samples, calls }
    }
}

impl Function {
    fn new(name: Name, samples: &Samples, text: &impl Fn(Name) -> String) -> Self {
        let body = samples.lines_with_calls().map(|(location, count, calls)| {
            let calls = calls
                .into_iter()
                .map(|(call, samples)| Target { function: text(call.target), samples });
            Line::new(location, count, calls.collect())
        });
        let callsites = samples.inlined.iter().map(|(call, callee)| {
            Line::new(call.location, [Self::new(call.target, callee, text)], Vec::new())
        });
        Self {
            name: text(name),
            total: samples.total,
            head: None,
            body: body.collect(),
            callsites: callsites.collect(),
        }
    }
}

pub(super) fn write(
    functions: &[(&Context, &Samples)],
    names: &Names,
    demangle: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let text = |name| names::text(names.text(name), demangle);
    let functions = functions.iter().map(|(context, samples)| Function {
        head: Some(samples.head),
        ..Function::new(context.function(), samples, &text)
    });
    serde::Serializer::collect_seq(&mut serde_json::Serializer::pretty(&mut *out), functions)?;
    writeln!(out)
}
