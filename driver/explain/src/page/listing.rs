//! A function's source lines, each with how often it ran.

use super::inlining::Inlinings;
use super::sources::Sources;
use crate::function_report::FunctionReport;
use crate::machine_counts::Count;
use crate::place::{Line, Origin};
use pgokit_cfg::{BlockId, Cfg};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};

/// Gaps between lines with code are filled in, unless they are longer than this.
const MAX_GAP: u32 = 6;
/// How many blocks to walk back to find a source line for a block that has none.
pub const MAX_STEPS_BACK: usize = 8;
/// An estimated count must exceed a line's count by this factor to be shown as an inlined loop.
const INLINED_LOOP_FACTOR: f64 = 1.05;

struct Row<'a> {
    line: Line,
    /// `None` for a line without code.
    runs: Option<Count>,
    /// The hottest code that was inlined here, if it ran more often than the line.
    inlined: Option<(Count, &'a Origin)>,
}

pub struct Listing<'a> {
    rows: Vec<Row<'a>>,
    indices: HashMap<Line, usize>,
    /// Where the function is declared.
    head: Option<Line>,
}

/// The counts of each source line, according to either the IR blocks or the machine blocks.
#[derive(Default)]
struct LineCounts<'a> {
    /// The count of the hottest block that has the line's own code.
    own: HashMap<&'a Line, Count>,
    /// The count of the first block that has code inlined at the line, which is the call's count.
    call: HashMap<&'a Line, Count>,
    inlined: HashMap<&'a Line, (Count, &'a Origin)>,
}

impl<'a> LineCounts<'a> {
    fn of(blocks: impl Iterator<Item = (Count, &'a [Origin])>) -> Self {
        let mut counts = Self::default();
        for (runs, origins) in blocks {
            for origin in origins {
                if origin.inlined.is_empty() {
                    let max = counts.own.entry(&origin.own).or_insert(runs);
                    *max = std::cmp::max_by_key(runs, *max, |runs| runs.times);
                } else {
                    // A call that never ran may share its line with one that did.
                    let first = counts.call.entry(&origin.own).or_insert(runs);
                    *first = if first.times == 0 { runs } else { *first };
                    let max = counts.inlined.entry(&origin.own).or_insert((runs, origin));
                    *max = std::cmp::max_by_key((runs, origin), *max, |(runs, _)| runs.times);
                }
            }
        }
        counts
    }

    fn runs(&self, line: &Line) -> Option<Count> {
        let both = [self.own.get(line), self.call.get(line)];
        both.into_iter().flatten().copied().max_by_key(|runs| runs.times)
    }
}

fn ir_line_counts(function: &FunctionReport) -> LineCounts<'_> {
    let cfg =
        Cfg::new(function.blocks.iter().map(|block| block.successors.iter().copied().map(BlockId)));
    let order = cfg.map(|cfg| cfg.post_order()).unwrap_or_default();
    let blocks = order.iter().rev().map(|id| &function.blocks[id.index()]);
    LineCounts::of(blocks.map(|block| {
        (Count { times: block.count, is_estimate: function.is_estimate }, &block.origins[..])
    }))
}

fn machine_line_counts(function: &FunctionReport) -> LineCounts<'_> {
    let blocks = function.order.iter().flat_map(|order| &order.blocks);
    LineCounts::of(blocks.map(|block| {
        (Count { times: block.count, is_estimate: block.is_estimate }, &block.origins[..])
    }))
}

impl<'a> Listing<'a> {
    pub fn of(function: &'a FunctionReport) -> Self {
        let (ir, machine) = (ir_line_counts(function), machine_line_counts(function));
        let head = function.place.as_ref().map(|place| place.whole_line());
        let entries =
            function.entry_count.map(|times| Count { times, is_estimate: function.is_estimate });
        let lines = [&ir, &machine]
            .into_iter()
            .flat_map(|counts| counts.own.keys().chain(counts.call.keys()));
        let has_all_calls = function.out_of_line_entry_count().is_none();
        // The function's own file comes first.
        let mut rows: BTreeMap<(bool, &Line), Row> = BTreeMap::new();
        for line in lines.copied().chain(&head) {
            let entered = if Some(line) == head.as_ref() { entries } else { None };
            let runs = ir.runs(line).into_iter().chain(entered).max_by_key(|runs| runs.times);
            let runs = if runs.is_none() && has_all_calls { machine.runs(line) } else { runs };
            // More may have been inlined after the profile was applied.
            let inlined = [&ir, &machine].into_iter().filter_map(|counts| counts.inlined.get(line));
            let inlined = inlined.fold(None, |max: Option<&(Count, _)>, next| {
                let to_beat = max.map(|(runs, _)| *runs).or(runs).map_or(0, |runs| runs.times);
                let factor = if next.0.is_estimate { INLINED_LOOP_FACTOR } else { 1.0 };
                if next.0.times as f64 > factor * to_beat as f64 { Some(next) } else { max }
            });
            let is_elsewhere = head.as_ref().is_some_and(|head| head.file != line.file);
            let row = Row { line: line.clone(), runs, inlined: inlined.copied() };
            rows.insert((is_elsewhere, line), row);
        }
        let rows = with_gaps_filled(rows.into_values());
        Self { indices: rows.iter().map(|row| row.line.clone()).zip(0..).collect(), rows, head }
    }

    pub fn head(&self) -> Option<usize> {
        self.row(self.head.as_ref()?)
    }

    pub fn row(&self, line: &Line) -> Option<usize> {
        self.indices.get(line).copied()
    }

    pub fn count(&self, line: &Line) -> u64 {
        self.row(line).and_then(|row| self.rows[row].runs).map_or(0, |runs| runs.times)
    }

    /// The indices of the rows that a block has code from, starting with the row of `main`.
    pub fn rows_of(&self, main: Option<&Line>, origins: &[Origin]) -> Vec<usize> {
        let main = main.and_then(|line| self.row(line));
        let mut others: Vec<usize> =
            origins.iter().filter_map(|origin| self.row(&origin.own)).collect();
        others.sort_unstable();
        others.dedup();
        main.into_iter().chain(others.into_iter().filter(|&row| Some(row) != main)).collect()
    }

    /// See `readRow` in `data.js`.
    pub fn embed(&self, sources: &mut Sources, inlinings: &mut Inlinings) -> Value {
        let row = |Row { line, runs, inlined }: &Row| {
            let mut row = vec![json!(sources.embed(line)), json!(line.number)];
            if let Some(runs) = runs {
                row.extend([json!(runs.times), json!(u8::from(runs.is_estimate))]);
            }
            if let Some((runs, origin)) = inlined {
                let chain = inlinings.embed(&origin.inlined, sources);
                row.push(json!([runs.times, u8::from(runs.is_estimate), chain]));
            }
            Value::from(row)
        };
        self.rows.iter().map(row).collect()
    }
}

fn with_gaps_filled<'a>(with_code: impl Iterator<Item = Row<'a>>) -> Vec<Row<'a>> {
    let mut rows: Vec<Row> = Vec::new();
    for row in with_code {
        let Line { ref file, number } = row.line;
        if let Some(Row { line: last, .. }) = rows.last()
            && last.file == *file
            && number - last.number <= MAX_GAP
        {
            let gap = (last.number + 1..number).map(|number| Line { file: file.clone(), number });
            rows.extend(gap.map(|line| Row { line, runs: None, inlined: None }));
        }
        rows.push(row);
    }
    rows
}
