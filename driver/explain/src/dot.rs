//! Writes the report's CFGs in Graphviz's DOT format.

use crate::function_report::FunctionReport;
use crate::report::Report;
use pgokit_cfg::Probability;

/// Quotes a label so that Graphviz interprets no escape sequence or HTML entity in it.
fn quoted(text: &str) -> String {
    let text = pgokit_io::printable(text.as_bytes());
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

fn cluster(number: usize, function: &FunctionReport) -> Vec<String> {
    let mut lines =
        vec![format!("  subgraph cluster_{number} {{\n    label={};", quoted(&function.name))];
    let tilde = if function.is_estimate { "~" } else { "" };
    for (index, block) in (0..).zip(&function.blocks) {
        let label = quoted(&format!("{}: {tilde}{}", block.name, block.count));
        lines.push(format!("    f{number}_{index} [label={label}];"));
        for (slot, next) in block.successors.iter().enumerate() {
            let branch = function.branch_at(index);
            let probability =
                branch.map_or(1.0, |it| Probability(it.edges[slot].probability).as_f64());
            let (percent, width) = (100.0 * probability, 0.5 + 3.5 * probability);
            let style = format!("label=\"{percent:.2}%\", penwidth={width:.1}");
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
