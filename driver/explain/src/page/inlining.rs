//! What was inlined where in the machine code, and the table of inlined lines that the page refers
//! to by index.

use super::excerpts::Excerpts;
use crate::function_report::FunctionReport;
use crate::names::{Name, plain_symbol};
use crate::place::{Inlined, Line, Origin};
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

const HOSTS_LISTED: usize = 6;

pub struct Inlinings<'a> {
    functions: &'a [FunctionReport],
    /// The functions that have code on each line.
    by_line: HashMap<Line, Vec<usize>>,
    /// A cache for [`Self::function_of`].
    found: HashMap<&'a Inlined, Option<usize>>,
    indices: HashMap<&'a Inlined, usize>,
    entries: Vec<Value>,
}

impl<'a> Inlinings<'a> {
    pub fn of(functions: &'a [FunctionReport]) -> Self {
        let mut by_line: HashMap<Line, Vec<usize>> = HashMap::new();
        for (index, function) in functions.iter().enumerate() {
            function
                .source
                .lines
                .iter()
                .for_each(|it| by_line.entry(it.whole_line()).or_default().push(index));
        }
        Self {
            functions,
            by_line,
            found: HashMap::new(),
            indices: HashMap::new(),
            entries: Vec::new(),
        }
    }

    /// The index of the function that was inlined. Rust has several symbols for one function.
    fn function_of(&mut self, inlined: &'a Inlined) -> Option<usize> {
        *self.found.entry(inlined).or_insert_with(|| {
            let on_line = self.by_line.get(&inlined.line)?.iter().copied();
            let has_symbol = |&it: &usize| {
                plain_symbol(self.functions[it].symbol.as_bytes()) == inlined.symbol.as_bytes()
            };
            let mut named = on_line
                .clone()
                .filter(|&it| Name::parse(&self.functions[it].name).short() == *inlined.function);
            on_line.clone().find(has_symbol).or_else(|| match (named.next(), named.next()) {
                (only, None) => only,
                _ => None,
            })
        })
    }

    /// For each function, those whose machine code has run the most of its inlined code.
    pub fn hosts(&mut self) -> Vec<Vec<usize>> {
        let mut heat = vec![BTreeMap::<usize, u64>::new(); self.functions.len()];
        for (host, function) in self.functions.iter().enumerate() {
            for block in
                function.order.iter().flat_map(|order| &order.blocks).filter(|it| it.count > 0)
            {
                for inlined in block.origins.iter().flat_map(|origin| &origin.inlined) {
                    if let Some(guest) = self.function_of(inlined).filter(|&guest| guest != host) {
                        let most = heat[guest].entry(host).or_default();
                        *most = block.count.max(*most);
                    }
                }
            }
        }
        let hottest = |heat: BTreeMap<usize, u64>| {
            let mut hosts = Vec::from_iter(heat.keys().copied());
            hosts.sort_by_key(|host| Reverse(heat[host]));
            hosts.truncate(HOSTS_LISTED);
            hosts
        };
        heat.into_iter().map(hottest).collect()
    }

    /// Adds the frames of an inlining chain to the table, and returns their indices. Calls within
    /// the standard library are left out.
    pub fn embed(&mut self, origin: &'a Origin, excerpts: &mut Excerpts) -> Vec<usize> {
        let callers = [&origin.own].into_iter().chain(origin.inlined.iter().map(|it| &it.line));
        let shown = origin
            .inlined
            .iter()
            .zip(callers)
            .filter(|(it, caller)| !it.line.is_in_library() || !caller.is_in_library());
        let index = |(inlined, _): (&'a Inlined, _)| {
            let (function, line) = (self.function_of(inlined), &inlined.line);
            *self.indices.entry(inlined).or_insert_with(|| {
                let is_library = u8::from(line.is_in_library());
                self.entries.push(json!([
                    inlined.function,
                    excerpts.embed(line),
                    line.number,
                    is_library,
                    function
                ]));
                self.entries.len() - 1
            })
        };
        shown.map(index).collect()
    }

    /// See `Inlined` in `data.js`.
    pub fn into_list(self) -> Vec<Value> {
        self.entries
    }
}
