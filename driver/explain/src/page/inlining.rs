//! The inlined functions that the page names.

use super::sources::Sources;
use crate::explained::Explained;
use crate::place::{Inlined, Line};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Arc;

pub struct Inlinings {
    /// The IR does not say which function a line is in, but the machine code does.
    names: HashMap<Line, Arc<str>>,
    indices: HashMap<(Option<Arc<str>>, Line), usize>,
    carried: Vec<Value>,
}

impl Inlinings {
    pub fn of(functions: &[Explained]) -> Self {
        let orders = functions.iter().filter_map(|function| function.order.as_ref());
        let origins = orders.flat_map(|order| &order.blocks).flat_map(|block| &block.origins);
        let names = origins
            .flat_map(|origin| &origin.inlined)
            .filter_map(|inlined| Some((inlined.line.clone(), inlined.function.clone()?)));
        Self { names: names.collect(), indices: HashMap::new(), carried: Vec::new() }
    }

    /// Puts each into the page, and returns their indices there.
    pub fn carry(&mut self, chain: &[Inlined], sources: &mut Sources) -> Vec<usize> {
        let index = |Inlined { function, line }: &Inlined| {
            let name = function.as_ref().or_else(|| self.names.get(line));
            *self.indices.entry((name.cloned(), line.clone())).or_insert_with(|| {
                self.carried.push(json!([name, sources.carry(line), line.number]));
                self.carried.len() - 1
            })
        };
        chain.iter().map(index).collect()
    }

    /// See `Inlined` in `data.js`.
    pub fn into_list(self) -> Vec<Value> {
        self.carried
    }
}
