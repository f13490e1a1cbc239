//! A function's source lines, each with how often it ran.

use super::excerpts::Excerpts;
use super::runs;
use crate::function_report::FunctionReport;
use crate::place::Line;
use crate::tally::Tally;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};

/// Gaps between lines with code are filled in, unless they are longer than this.
const MAX_GAP: u32 = 6;

pub struct Listing {
    rows: Vec<(Line, Option<Tally>)>,
    indices: HashMap<Line, usize>,
    /// Where the function is declared.
    head: Option<Line>,
}

impl Listing {
    /// `original` is the function that has the source: `function` itself, unless that is a copy.
    pub fn of(function: &FunctionReport, original: &FunctionReport) -> Self {
        let head = original.place.as_ref().map(|place| place.whole_line());
        let compiled =
            function.order.iter().flat_map(|order| &order.blocks).flat_map(|it| &it.origins);
        let uncounted =
            compiled.map(|origin| &origin.own).chain(&head).map(|line| (line.clone(), None));
        let counted = original.source.lines.iter().map(|line| (line.whole_line(), line.count));
        // The function's own file comes first.
        let key = |line: Line| (head.as_ref().is_some_and(|head| head.file != line.file), line);
        let sorted =
            BTreeMap::from_iter(uncounted.chain(counted).map(|(line, count)| (key(line), count)));
        let mut rows: Vec<(Line, Option<Tally>)> = Vec::new();
        for ((_, line), count) in sorted {
            if let Some((last, _)) = rows.last()
                && last.file == line.file
                && line.number - last.number <= MAX_GAP
            {
                let gap = last.number + 1..line.number;
                rows.extend(gap.map(|number| (Line { file: line.file.clone(), number }, None)));
            }
            rows.push((line, count));
        }
        Self { indices: rows.iter().map(|(line, _)| line.clone()).zip(0..).collect(), rows, head }
    }

    pub fn head(&self) -> Option<usize> {
        self.row(self.head.as_ref()?)
    }

    pub fn row(&self, line: &Line) -> Option<usize> {
        self.indices.get(line).copied()
    }

    pub fn count(&self, line: &Line) -> Option<Tally> {
        self.rows[self.row(line)?].1
    }

    /// The indices of the rows of these lines, starting with the row of `main`.
    pub fn rows_of<'a>(
        &self,
        main: Option<&Line>,
        lines: impl Iterator<Item = &'a Line>,
    ) -> Vec<usize> {
        let main = main.and_then(|line| self.row(line));
        let mut others: Vec<usize> = lines.filter_map(|line| self.row(line)).collect();
        others.sort_unstable();
        others.dedup();
        main.into_iter().chain(others.into_iter().filter(|&row| Some(row) != main)).collect()
    }

    /// See `readRow` in `data.js`.
    pub fn embed(&self, excerpts: &mut Excerpts) -> Value {
        let row = |(line, count): &(Line, Option<Tally>)| {
            let place = [json!(excerpts.embed(line)), json!(line.number)];
            Value::from_iter(place.into_iter().chain(count.map(runs::embed)))
        };
        self.rows.iter().map(row).collect()
    }
}
