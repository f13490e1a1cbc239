//! Markdown tables, with each figure beside its target.

use std::fmt;

/// Displays as a heading and a table with aligned columns.
pub struct Table {
    title: String,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(title: &str, columns: &[&str]) -> Self {
        let header = columns.iter().map(|&column| column.to_owned()).collect();
        Self { title: title.to_owned(), rows: vec![header] }
    }

    pub fn row(&mut self, cells: &[&dyn fmt::Display]) {
        assert_eq!(cells.len(), self.rows[0].len(), "a row has one cell per column");
        self.rows.push(cells.iter().map(|cell| cell.to_string().replace('|', r"\|")).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widest = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<usize> = (0..self.rows[0].len()).filter_map(widest).collect();
        let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
        writeln!(f, "### {}\n", self.title)?;
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            for (cell, width) in row.iter().zip(&widths) {
                write!(f, "| {cell:width$} ")?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

impl Target {
    /// A cell such as `≤ 1.01: met`.
    pub fn judge(self, figure: f64) -> String {
        match self {
            Self::AtMost(limit) => format!("≤ {limit}: {}", Self::verdict(figure <= limit)),
            Self::AtLeast(limit) => format!("≥ {limit}: {}", Self::verdict(figure >= limit)),
        }
    }

    pub fn verdict(met: bool) -> &'static str {
        if met { "met" } else { "**missed**" }
    }
}

/// A ratio as tables show it.
pub fn ratio(value: f64) -> String {
    format!("{value:.3}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_a_missed_target() {
        let mut table = Table::new("Time", &["ours", "target"]);
        table.row(&[&ratio(1.0104), &Target::AtMost(1.01).judge(1.0104)]);
        let expected = "### Time\n\n\
                        | ours  | target             |\n\
                        | ----- | ------------------ |\n\
                        | 1.010 | ≤ 1.01: **missed** |\n";
        assert_eq!(table.to_string(), expected);
    }
}
