//! Writes the report as one self-contained HTML page.
//!
//! The page's script builds the DOM from JSON data, and inserts that data only as text, never as
//! markup. Each function's data is in a separate element, which is parsed only when the function is
//! shown.

mod block_order;

mod diagram;
mod differences;
mod excerpts;
mod graph;
mod inlining;
mod labels;
mod layout;
mod listing;
mod parts;
mod runs;

use crate::function_report::FunctionReport;
use crate::report::Report;
use excerpts::Excerpts;

use inlining::Inlinings;
use listing::Listing;
use rayon::prelude::*;
use serde_json::{Value, json};
use std::collections::HashMap;

/// Functions get their graph, block order and source, hottest first, until their total number of
/// blocks exceeds this.
const MAX_BLOCKS: usize = 600_000;

/// Each script depends only on those before it.
const SCRIPTS: [&str; 9] = [
    include_str!("web/data.js"),
    include_str!("web/common.js"),
    include_str!("web/list.js"),
    include_str!("web/source.js"),
    include_str!("web/graph.js"),
    include_str!("web/order.js"),
    include_str!("web/selection.js"),
    include_str!("web/url.js"),
    include_str!("web/main.js"),
];

fn data_element(id: &str, data: &Value) -> String {
    // Escape `<`, so that the data cannot close its element or start an HTML comment.
    let text = data.to_string().replace('<', "\\u003c");
    format!("<script id=\"{id}\" type=\"application/json\">{text}</script>\n")
}

fn block_count(function: &FunctionReport) -> usize {
    function.source.blocks.len() + function.order.as_ref().map_or(0, |order| order.blocks.len())
}

/// See `Detail` in `data.js`.
fn details<'a>(
    functions: &'a [FunctionReport],
    excerpts: &mut Excerpts,
    inlinings: &mut Inlinings<'a>,
) -> String {
    let ranks: HashMap<&str, usize> = functions.iter().map(|it| &*it.symbol).zip(0..).collect();
    let (mut blocks, mut prepared) = (0, Vec::new());
    for (function, hosts) in functions.iter().zip(inlinings.hosts()) {
        let original = function.copy.as_ref().and_then(|copy| ranks.get(copy.original.as_deref()?));
        let listing = Listing::of(function, original.map_or(function, |&rank| &functions[rank]));
        let order = function.order.as_ref();
        let order = order.map(|it| block_order::embed(function, it, &listing, excerpts, inlinings));
        let copy = function.copy.as_ref().map(|copy| json!([copy.kind.explanation(), original]));
        let detail =
            json!({"rows": listing.embed(excerpts), "order": order, "hosts": hosts, "copy": copy});
        prepared.push((function, listing, detail));
        blocks += block_count(function);
        if blocks > MAX_BLOCKS {
            break;
        }
    }
    let elements =
        prepared.into_par_iter().enumerate().map(|(rank, (function, listing, mut detail))| {
            detail["graph"] = graph::draw(function, &listing).into();
            data_element(&format!("function-{rank}"), &detail)
        });
    elements.collect()
}

impl Report {
    pub fn to_html(&self) -> String {
        let (mut excerpts, mut inlinings) =
            (Excerpts::of(&self.files), Inlinings::of(&self.functions));
        let details = details(&self.functions, &mut excerpts, &mut inlinings);
        let summary = json!({
            "subject": self.subject.rsplit('/').next(),
            "applied": self.applied_percent,
            "code": self.code,
            "functions": self.entries(),
            "inlined": inlinings.into_list(),
            "files": excerpts.into_files(),
        });
        let (head, tail) =
            include_str!("web/page.html").split_once("<!--DATA-->").unwrap_or_default();
        let head = head.replace("/*STYLE*/", include_str!("web/page.css"));
        let tail = tail.replace("/*SCRIPT*/", &SCRIPTS.concat());
        [head, data_element("summary", &summary), details, tail].concat()
    }

    /// See `Entry` in `data.js`.
    fn entries(&self) -> Value {
        let total = self.functions.iter().map(|function| function.work).sum::<f64>().max(1.0);
        let entry = |(function, label): (&FunctionReport, labels::Label)| {
            let mut entry = json!({
                "name": function.name,
                "difference": label.difference,
                "work": 100.0 * function.work / total,
                "calls": runs::embed(function.calls),
                "is_library": function.is_library,
                "is_estimate": function.is_estimate,
                "bytes": function.code_bytes,
            });
            let names = [
                ("id", &label.id),
                ("symbol", &function.symbol),
                ("path", &label.path),
                ("short", &label.short),
            ];
            for (key, name) in names {
                if *name != function.name {
                    entry[key] = json!(name);
                }
            }
            entry
        };
        self.functions.iter().zip(labels::labels(&self.functions)).map(entry).collect()
    }
}
