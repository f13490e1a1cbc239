//! A sample profile as our profile-use pass reads it: each function once, summed over all the places
//! where it was inlined. The driver makes this for each build, and no user keeps it.
//!
//! LLVM inlines small functions before a profile is applied. So the sum of a function still has the
//! bodies that were inlined into it, although those are in the sums of their own functions too.

use crate::names::{Name, Names};
use crate::point::Point;
use crate::profile::SampleProfile;
use crate::samples::{Losses, Samples};
use pgokit_profdata::{Record, name_hash};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Deeper inlined bodies are left out of a sum, whose size would otherwise be quadratic in the depth.
const MAX_NESTING: usize = 12;

/// Names a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symbol {
    pub hash: u64,
    /// See [`loose_hash`](crate::loose_hash).
    pub loose_hash: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Body {
    /// A point may come more than once, and its counts then add up.
    pub counts: Vec<(Point, u64)>,
    /// Inlined calls are among these.
    pub calls: Vec<(Point, Symbol, u64)>,
    pub inlined: Vec<(Point, Symbol, Body)>,
}

#[derive(Serialize, Deserialize)]
pub struct Function<'a> {
    pub symbol: Symbol,
    /// The name hash and the CFG hash of its record, by which reports refer to it.
    pub record: (u64, u64),
    encoded_body: &'a [u8],
}

impl<'a> Function<'a> {
    /// Reads what [`SampleProfile::by_function`] wrote. The bodies are decoded only on request.
    pub fn read_all(file: &'a [u8]) -> postcard::Result<Vec<Self>> {
        postcard::from_bytes(file)
    }

    pub fn body(&self) -> postcard::Result<Body> {
        postcard::from_bytes(self.encoded_body)
    }
}

fn truncated(samples: &Samples, depth: usize) -> Samples {
    let inlined = if depth == 0 { &[] } else { &samples.inlined[..] };
    Samples {
        lines: samples.lines.clone(),
        calls: samples.calls.clone(),
        inlined: inlined.iter().map(|(call, it)| (*call, truncated(it, depth - 1))).collect(),
        ..Samples::default()
    }
}

fn body_of(samples: &Samples, symbols: &[Symbol]) -> Body {
    let (symbol, has_columns) = (|name: Name| symbols[name.index()], samples.has_columns());
    let calls = samples.calls.iter().filter(|(call, _)| call.location.has_column() == has_columns);
    let inlined = samples.inlined.iter().map(|(call, callee)| {
        (Point::of(call.location), symbol(call.target), body_of(callee, symbols))
    });
    let (mut counts, mut calls) =
        (Vec::from_iter(samples.points()), Vec::from_iter(calls.copied()));
    // Only a profile with columns lists inlined calls among the others.
    for (call, callee) in if has_columns { &[] } else { &samples.inlined[..] } {
        calls.push((*call, callee.entry_estimate()));
        counts.push((Point::of(call.location), 0));
    }
    let calls =
        calls.into_iter().map(|(it, count)| (Point::of(it.location), symbol(it.target), count));
    Body { counts, calls: calls.collect(), inlined: inlined.collect() }
}

impl SampleProfile {
    /// The encoded functions, and a record for each that stands for it in an indexed profile. A record
    /// has the function's distinct counts, which are about one for each block. Its CFG hash is a digest
    /// of the body.
    pub fn by_function(&self, names: &Names) -> postcard::Result<(Vec<u8>, Vec<Record>)> {
        let mut sums: BTreeMap<Name, Samples> = BTreeMap::new();
        self.for_each_instance(&mut |name, samples| {
            sums.entry(name)
                .or_default()
                .add(truncated(samples, MAX_NESTING), &mut Losses::default());
        });
        let symbol =
            |name| Symbol { hash: names.stem_hash(name), loose_hash: names.loose_hash(name) };
        let symbols = Vec::from_iter(names.all().map(symbol));
        let (mut bodies, mut records) = (Vec::new(), Vec::new());
        for (name, sum) in sums.into_iter().filter(|(_, sum)| sum.largest_line() > 0) {
            let body = body_of(&sum, &symbols);
            let mut counts = Vec::from_iter(body.counts.iter().map(|&(_, count)| count).chain([0]));
            counts.sort_unstable();
            counts.dedup();
            counts.reverse();
            let encoded = postcard::to_stdvec(&body)?;
            // The top bits of a CFG hash are flags.
            records.push(Record::new(names.text(name), name_hash(&encoded) >> 4, counts));
            bodies.push((symbols[name.index()], encoded));
        }
        let functions = bodies.iter().zip(&records).map(|((symbol, encoded_body), record)| {
            Function { symbol: *symbol, record: (record.name_hash(), record.hash), encoded_body }
        });
        Ok((postcard::to_stdvec(&Vec::from_iter(functions))?, records))
    }
}
