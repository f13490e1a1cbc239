//! The report's graphs for Graphviz.

use crate::explained::Explained;
use crate::report::Report;
use pgokit_cfg::Probability;

/// A quoted label, in which Graphviz finds no escape and no entity.
fn quoted(text: &str) -> String {
    let text = pgokit_io::printable(text.as_bytes());
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

fn cluster(number: usize, function: &Explained) -> Vec<String> {
    let mut lines =
        vec![format!("  subgraph cluster_{number} {{\n    label={};", quoted(&function.name))];
    let about = if function.is_estimate { "~" } else { "" };
    for (index, block) in (0..).zip(&function.blocks) {
        let label = quoted(&format!("{}: {about}{}", block.name, block.count));
        lines.push(format!("    f{number}_{index} [label={label}];"));
        for (slot, next) in block.successors.iter().enumerate() {
            let branch = function.branch_at(index);
            let chance =
                branch.map_or(1.0, |branch| Probability(branch.edges[slot].probability).as_f64());
            let style =
                format!("label=\"{:.2}%\", penwidth={:.1}", 100.0 * chance, 0.5 + 3.5 * chance);
            lines.push(format!("    f{number}_{index} -> f{number}_{next} [{style}];"));
        }
    }
    lines.push("  }".to_owned());
    lines
}

impl Report {
    /// One graph, with a cluster for each function.
    pub fn to_dot(&self) -> String {
        let mut lines = vec!["digraph profile {".to_owned(), "  node [shape=box];".to_owned()];
        for (number, function) in self.functions.iter().enumerate() {
            lines.extend(cluster(number, function));
        }
        lines.join("\n") + "\n}\n"
    }
}
