//! What `llvm-cov export` says about each function.

use serde_json::Value;
use std::collections::HashMap;
use std::ops::RangeInclusive;

/// A line and a column.
pub type Position = (u64, u64);

pub struct Region {
    pub start: Position,
    pub end: Position,
    pub count: u64,
    /// A gap only carries a count over the space between two statements.
    pub is_gap: bool,
}

/// A condition, or a `case`.
pub struct Branch {
    /// For one within a macro, these are where the macro is used.
    pub start: Position,
    pub end: Position,
    pub is_in_macro: bool,
    /// clang does not say where a macro is used if that is the whole condition of a `for`.
    pub is_unplaced: bool,
    pub counts: [u64; 2],
}

pub struct Covered {
    pub symbol: String,
    pub file: String,
    pub calls: u64,
    pub regions: Vec<Region>,
    pub branches: Vec<Branch>,
    /// The counts of the regions within macros, with the lines where the macro is used.
    in_macros: Vec<(RangeInclusive<u64>, u64)>,
}

const EXPANSION: u64 = 1;
const SKIPPED: u64 = 2;
const GAP: u64 = 3;

fn rows(list: &Value) -> Vec<Vec<u64>> {
    serde_json::from_value(list.clone()).unwrap()
}

impl Covered {
    pub fn all(export: &Value) -> Vec<Self> {
        export["data"][0]["functions"].as_array().unwrap().iter().map(Self::of).collect()
    }

    fn of(function: &Value) -> Self {
        let regions = rows(&function["regions"]);
        // Each use of a macro is a file of its own, which a region of another file expands to.
        let uses: HashMap<u64, &Vec<u64>> =
            regions.iter().filter(|row| row[7] == EXPANSION).map(|row| (row[6], row)).collect();
        let outermost =
            |file: u64| std::iter::successors(uses.get(&file), |used| uses.get(&used[5])).last();
        let branch = |row: &Vec<u64>| {
            let outer = outermost(row[6]).map_or(row, |used| used);
            let (start, end) = ((outer[0], outer[1]), (outer[2], outer[3]));
            let (is_in_macro, is_unplaced) = (row[6] > 0, outer[5] > 0 || row == outer);
            let is_unplaced = is_in_macro && is_unplaced;
            Branch { start, end, is_in_macro, is_unplaced, counts: [row[4], row[5]] }
        };
        let region = |row: &Vec<u64>| Region {
            start: (row[0], row[1]),
            end: (row[2], row[3]),
            count: row[4],
            is_gap: row[7] == GAP,
        };
        Self {
            symbol: function["name"].as_str().unwrap().rsplit(':').next().unwrap().to_owned(),
            file: function["filenames"][0].as_str().unwrap().to_owned(),
            calls: function["count"].as_u64().unwrap(),
            regions: regions
                .iter()
                .filter(|row| row[5] == 0 && row[7] != SKIPPED)
                .map(region)
                .collect(),
            branches: rows(&function["branches"]).iter().map(branch).collect(),
            in_macros: regions
                .iter()
                .filter_map(|row| outermost(row[5]).map(|used| (used[0]..=used[2], row[4])))
                .collect(),
        }
    }

    pub fn start(&self) -> Position {
        self.regions.iter().map(|region| region.start).min().unwrap_or_default()
    }

    /// The count of the innermost region around a position.
    fn count_at(&self, at: Position) -> Option<u64> {
        let around = self.regions.iter().filter(|region| region.start <= at && at < region.end);
        Some(around.max_by_key(|region| (region.start, std::cmp::Reverse(region.end)))?.count)
    }

    fn starting_on(&self, line: u64) -> impl Iterator<Item = u64> {
        self.regions.iter().filter(move |it| it.start.0 == line && !it.is_gap).map(|it| it.count)
    }

    /// The count that `llvm-cov show` prints: the highest among the regions that start on the line
    /// and the one that reaches into it.
    pub fn line_count(&self, line: u64) -> Option<u64> {
        self.starting_on(line).chain(self.count_at((line, 0))).max()
    }

    /// The counts of all the regions on a line. The condition of a range-based `for` has only a
    /// branch, whose true side is the number of iterations.
    pub fn counts_on(&self, line: u64) -> Vec<u64> {
        let in_macros = self.in_macros.iter().filter(|it| it.0.contains(&line)).map(|it| it.1);
        let iterations = self
            .branches
            .iter()
            .filter(|it| it.start == (line, it.end.1 - 1))
            .map(|it| it.counts[0]);
        let tests = self
            .branches
            .iter()
            .filter(|it| it.is_in_macro && it.start.0 == line || it.is_unplaced)
            .map(|it| it.counts[0] + it.counts[1]);
        let ends = self
            .regions
            .iter()
            .filter(|it| it.end.0 == line)
            .filter_map(|it| self.count_at(it.end));
        self.starting_on(line)
            .chain(self.count_at((line, 0)))
            .chain(ends)
            .chain(in_macros)
            .chain(iterations)
            .chain(tests)
            .collect()
    }
}
