//! The table of inlined source lines that the page refers to by index.

use super::sources::Sources;
use crate::function_report::FunctionReport;
use crate::place::{Inlined, Line};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Arc;

pub struct Inlinings {
    /// The IR does not say which function a line is in, but the machine code does.
    names: HashMap<Line, Arc<str>>,
    indices: HashMap<(Option<Arc<str>>, Line), usize>,
    entries: Vec<Value>,
}

impl Inlinings {
    pub fn of(functions: &[FunctionReport]) -> Self {
        let orders = functions.iter().filter_map(|function| function.order.as_ref());
        let origins = orders.flat_map(|order| &order.blocks).flat_map(|block| &block.origins);
        let names = origins
            .flat_map(|origin| &origin.inlined)
            .filter_map(|inlined| Some((inlined.line.clone(), inlined.function.clone()?)));
        Self { names: names.collect(), indices: HashMap::new(), entries: Vec::new() }
    }

    /// Adds each frame of an inlining chain to the table, and returns their indices.
    pub fn embed(&mut self, chain: &[Inlined], sources: &mut Sources) -> Vec<usize> {
        let index = |Inlined { function, line }: &Inlined| {
            let name = function.as_ref().or_else(|| self.names.get(line));
            *self.indices.entry((name.cloned(), line.clone())).or_insert_with(|| {
                self.entries.push(json!([name, sources.embed(line), line.number]));
                self.entries.len() - 1
            })
        };
        chain.iter().map(index).collect()
    }

    /// See `Inlined` in `data.js`.
    pub fn into_list(self) -> Vec<Value> {
        self.entries
    }
}
