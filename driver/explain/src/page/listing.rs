//! A function's source lines, each with how often it ran.

use super::inlining::Inlinings;
use super::sources::Sources;
use crate::explained::Explained;
use crate::place::{Line, Origin};
use pgokit_cfg::{BlockId, Cfg};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};

/// Longer stretches without code are left out.
const LONGEST_GAP: u32 = 6;
/// How far back to look for a line, from a block that has none.
pub const MAX_STEPS_BACK: usize = 8;
/// An estimate must exceed a line's count by this factor to show that inlined code loops.
const CLEARLY_MORE: f64 = 1.05;

#[derive(Clone, Copy)]
struct Runs {
    count: u64,
    is_estimate: bool,
}

struct Row<'a> {
    line: Line,
    /// `None` for a line without code.
    runs: Option<Runs>,
    /// The hottest code that was inlined here, if it ran more often than the line.
    inlined: Option<(Runs, &'a Origin)>,
}

pub struct Listing<'a> {
    rows: Vec<Row<'a>>,
    indices: HashMap<Line, usize>,
    /// Where the function is declared.
    head: Option<Line>,
}

/// What the blocks of one level say of each line.
#[derive(Default)]
struct Tally<'a> {
    /// The hottest block with code of the line itself.
    own: HashMap<&'a Line, Runs>,
    /// The first block with code that was inlined at it, which runs as often as the call would.
    call: HashMap<&'a Line, Runs>,
    inlined: HashMap<&'a Line, (Runs, &'a Origin)>,
}

impl<'a> Tally<'a> {
    fn of(blocks: impl Iterator<Item = (Runs, &'a [Origin])>) -> Self {
        let mut tally = Self::default();
        for (runs, origins) in blocks {
            for origin in origins {
                if origin.inlined.is_empty() {
                    let most = tally.own.entry(&origin.own).or_insert(runs);
                    *most = std::cmp::max_by_key(runs, *most, |runs| runs.count);
                } else {
                    // A call that never ran may share its line with one that did.
                    let first = tally.call.entry(&origin.own).or_insert(runs);
                    *first = if first.count == 0 { runs } else { *first };
                    let most = tally.inlined.entry(&origin.own).or_insert((runs, origin));
                    *most = std::cmp::max_by_key((runs, origin), *most, |(runs, _)| runs.count);
                }
            }
        }
        tally
    }

    fn runs(&self, line: &Line) -> Option<Runs> {
        self.own
            .get(line)
            .into_iter()
            .chain(self.call.get(line))
            .copied()
            .max_by_key(|runs| runs.count)
    }
}

fn ir_tally(function: &Explained) -> Tally<'_> {
    let cfg =
        Cfg::new(function.blocks.iter().map(|block| block.successors.iter().copied().map(BlockId)));
    let order = cfg.map(|cfg| cfg.post_order()).unwrap_or_default();
    let blocks = order.iter().rev().map(|id| &function.blocks[id.index()]);
    Tally::of(blocks.map(|block| {
        (Runs { count: block.count, is_estimate: function.is_estimate }, &block.origins[..])
    }))
}

fn machine_tally(function: &Explained) -> Tally<'_> {
    let blocks = function.order.iter().flat_map(|order| &order.blocks);
    Tally::of(blocks.map(|block| {
        (Runs { count: block.count, is_estimate: block.is_estimate }, &block.origins[..])
    }))
}

impl<'a> Listing<'a> {
    pub fn of(function: &'a Explained) -> Self {
        let (ir, machine) = (ir_tally(function), machine_tally(function));
        let head = function.place.as_ref().map(|place| place.whole_line());
        let entries =
            function.entry_count.map(|count| Runs { count, is_estimate: function.is_estimate });
        let lines =
            [&ir, &machine].into_iter().flat_map(|tally| tally.own.keys().chain(tally.call.keys()));
        let has_all_calls = function.entries_left_by_inlining().is_none();
        // The function's own file comes first.
        let mut rows: BTreeMap<(bool, &Line), Row> = BTreeMap::new();
        for line in lines.copied().chain(&head) {
            let entered = entries.filter(|_| Some(line) == head.as_ref());
            let runs = ir.runs(line).into_iter().chain(entered).max_by_key(|runs| runs.count);
            let runs = runs.or_else(|| machine.runs(line).filter(|_| has_all_calls));
            // More may have been inlined after the profile was applied.
            let inlined = [&ir, &machine].into_iter().filter_map(|tally| tally.inlined.get(line));
            let inlined = inlined.fold(None, |most: Option<&(Runs, _)>, next| {
                let to_beat = most.map(|(runs, _)| *runs).or(runs).map_or(0, |runs| runs.count);
                let factor = if next.0.is_estimate { CLEARLY_MORE } else { 1.0 };
                if next.0.count as f64 > factor * to_beat as f64 { Some(next) } else { most }
            });
            let is_elsewhere = head.as_ref().is_some_and(|head| head.file != line.file);
            rows.insert(
                (is_elsewhere, line),
                Row { line: line.clone(), runs, inlined: inlined.copied() },
            );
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
        self.row(line).and_then(|row| self.rows[row].runs).map_or(0, |runs| runs.count)
    }

    /// The rows that a block has code of, that of `main` first.
    pub fn rows_of(&self, main: Option<&Line>, origins: &[Origin]) -> Vec<usize> {
        let main = main.and_then(|line| self.row(line));
        let mut others: Vec<usize> =
            origins.iter().filter_map(|origin| self.row(&origin.own)).collect();
        others.sort_unstable();
        others.dedup();
        main.into_iter().chain(others.into_iter().filter(|&row| Some(row) != main)).collect()
    }

    /// See `readRow` in `data.js`.
    pub fn carry(&self, sources: &mut Sources, inlinings: &mut Inlinings) -> Value {
        let row = |Row { line, runs, inlined }: &Row| {
            let mut row = vec![json!(sources.carry(line)), json!(line.number)];
            row.extend(
                runs.iter().flat_map(|runs| [json!(runs.count), json!(u8::from(runs.is_estimate))]),
            );
            if let Some((runs, origin)) = inlined {
                row.push(json!([
                    runs.count,
                    u8::from(runs.is_estimate),
                    inlinings.carry(&origin.inlined, sources)
                ]));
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
        if let Some(last) =
            rows.last().filter(|last| last.line.file == *file).map(|last| last.line.number)
            && number - last <= LONGEST_GAP
        {
            let blank = |number| Row {
                line: Line { file: file.clone(), number },
                runs: None,
                inlined: None,
            };
            rows.extend((last + 1..number).map(blank));
        }
        rows.push(row);
    }
    rows
}
