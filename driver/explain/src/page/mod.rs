//! The report as one HTML page that needs nothing else. The page's script builds it from data, and
//! only ever sets text.

mod graph;

use crate::function::{Explained, Order};
use crate::report::Report;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::io::Read;

/// The hottest functions get a graph, an order and their source; the rest only a row in the table.
const MOST_DETAILED: usize = 1500;
const MOST_SOURCE_FILE_BYTES: u64 = 64 << 20;
const MOST_SOURCE_BYTES: usize = 5 << 20;
const MOST_LINE_CHARACTERS: usize = 240;
/// Longer stretches without code are left out.
const LONGEST_GAP: u32 = 6;

#[derive(Default)]
struct Sources {
    files: HashMap<String, Vec<String>>,
    bytes_shown: usize,
}

fn read_lines(path: &str) -> Vec<String> {
    let mut bytes = Vec::new();
    // Debug info may name anything, and a pipe would never end.
    let file = std::fs::metadata(path)
        .ok()
        .filter(|file| file.is_file())
        .and_then(|_| std::fs::File::open(path).ok());
    file.map(|file| file.take(MOST_SOURCE_FILE_BYTES).read_to_end(&mut bytes));
    let text = String::from_utf8_lossy(&bytes);
    text.trim_start_matches('\u{feff}')
        .lines()
        .map(|line| line.chars().take(MOST_LINE_CHARACTERS).collect())
        .collect()
}

impl Sources {
    /// Each line's number, count and text.
    fn of(&mut self, function: &Explained) -> Value {
        let Some(place) = function.place.as_ref().filter(|_| self.bytes_shown < MOST_SOURCE_BYTES)
        else {
            return json!([]);
        };
        let text = self.files.entry(place.file.clone()).or_insert_with(|| read_lines(&place.file));
        let entries = function.entry_count.unwrap_or(0) as f64;
        let mut counts = BTreeMap::from([(place.line, entries as u64)]);
        for block in &function.blocks {
            for &line in block.lines.iter().filter(|&&line| line >= place.line) {
                let count = counts.entry(line).or_default();
                *count = (*count).max((entries * block.frequency).round() as u64);
            }
        }
        let ends = counts.keys().skip(1).map(Some).chain([None]);
        let shown = counts.keys().zip(ends).flat_map(|(&line, next)| {
            line..next
                .copied()
                .filter(|next| next - line <= LONGEST_GAP)
                .unwrap_or(line.saturating_add(1))
        });
        let lines = shown.filter_map(|line| Some((line, text.get(line.checked_sub(1)? as usize)?)));
        lines
            .inspect(|(_, text)| self.bytes_shown += text.len())
            .map(|(line, text)| json!([line, counts.get(&line), text]))
            .collect()
    }
}

/// Each block's id, size, count and line, with the place and count of each jump that is taken.
fn strip(order: &Order) -> Value {
    let places: HashMap<u64, usize> = order.blocks.iter().map(|block| block.id).zip(0..).collect();
    let blocks = order.blocks.iter().map(|block| {
        let jumps: Value = block
            .jumps
            .iter()
            .filter(|jump| !jump.falls_through && jump.count > 0)
            .map(|jump| json!([places[&jump.to], jump.count]))
            .collect();
        json!([
            block.id,
            block.bytes,
            block.count,
            block.place.as_ref().map(|place| place.line),
            jumps
        ])
    });
    json!({"real": order.is_real, "taken": order.taken, "ours": order.taken_in_our_placement, "blocks": blocks.collect::<Value>()})
}

impl Report {
    pub fn to_html(&self) -> String {
        let (mut sources, total) =
            (Sources::default(), self.functions.iter().map(Explained::heat).sum::<f64>().max(1.0));
        let functions = self.functions.iter().enumerate().map(|(rank, function)| {
            let is_detailed = rank < MOST_DETAILED;
            json!({
                "name": function.name,
                "share": (1e5 * function.heat() / total).round() / 1e3,
                "entries": function.entry_count.unwrap_or(0),
                "left": function.entries_left_by_inlining(),
                "bytes": function.code_bytes,
                "file": function.place.as_ref().map(|place| &place.file),
                "graph": is_detailed.then(|| graph::lay_out(function)).flatten(),
                "order": function.order.as_ref().filter(|_| is_detailed).map(strip),
                "source": if is_detailed { sources.of(function) } else { json!([]) },
            })
        });
        let data = json!({"subject": self.subject, "applied": self.applied_percent, "code": self.code, "functions": functions.collect::<Value>()});
        // Nothing in the data can end its element, or start a comment.
        let data = data.to_string().replace('<', "\\u003c");
        let (head, tail) = include_str!("page.html").split_once("/*DATA*/").unwrap_or_default();
        [
            &head.replace("/*STYLE*/", include_str!("page.css")),
            &data,
            &tail.replace("/*SCRIPT*/", include_str!("page.js")),
        ]
        .map(String::as_str)
        .concat()
    }
}
