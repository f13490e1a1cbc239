//! The report's graphs for Graphviz.

use crate::report::Report;
use pgokit_cfg::Probability;
use std::collections::HashMap;

/// A quoted label, in which Graphviz finds no escape and no entity.
fn quoted(text: &str) -> String {
    let text = pgokit_profdata::cli::printable(text.as_bytes());
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

impl Report {
    /// One graph, with a cluster for each function.
    pub fn to_dot(&self) -> String {
        let mut lines = vec!["digraph profile {".to_owned(), "  node [shape=box];".to_owned()];
        for (number, function) in self.functions.iter().enumerate() {
            lines.push(format!(
                "  subgraph cluster_{number} {{\n    label={};",
                quoted(&function.name)
            ));
            let branches: HashMap<usize, _> = function
                .branches
                .iter()
                .map(|branch| (branch.block as usize, &branch.edges))
                .collect();
            for (index, block) in function.blocks.iter().enumerate() {
                let count = block.frequency * function.entry_count.unwrap_or(0) as f64;
                lines.push(format!(
                    "    f{number}_{index} [label={}];",
                    quoted(&format!("{}: {count:.0}", block.name))
                ));
                for (slot, next) in block.successors.iter().enumerate() {
                    let chance = branches
                        .get(&index)
                        .map_or(1.0, |edges| Probability(edges[slot].probability).as_f64());
                    lines.push(format!("    f{number}_{index} -> f{number}_{next} [label=\"{:.2}%\", penwidth={:.1}];", 100.0 * chance, 0.5 + 3.5 * chance));
                }
            }
            lines.push("  }".to_owned());
        }
        lines.join("\n") + "\n}\n"
    }
}
