//! Formats the report as plain text.

use crate::against::{Difference, HotSuccessor};
use crate::function_report::{FunctionReport, Order};
use crate::place::Place;
use crate::report::{CodeSize, Report};
use crate::sides::{GroupedSides, grouped};
use pgokit_cfg::Probability;
use pgokit_io::printable;
use std::fmt::{Display, Formatter, Result};

const LISTED: usize = 10;
const BLOCKS_LISTED: usize = 24;

/// Makes a name safe to print on a terminal.
fn escaped(name: &str) -> String {
    printable(name.as_bytes())
}

/// Formats a count, with a `~` if it is an estimate.
fn count_text(count: u64, is_estimate: bool) -> String {
    format!("{}{count}", if is_estimate { "~" } else { "" })
}

/// Formats a source location as a suffix for a line of output.
fn at(place: &Option<Place>) -> String {
    place.as_ref().map_or(String::new(), |place| {
        format!("  {}:{}", escaped(place.file.rsplit('/').next().unwrap_or_default()), place.line)
    })
}

fn at_code(place: &Option<Place>, is_shared_dispatch: bool) -> String {
    if is_shared_dispatch { "  shared dispatch".to_owned() } else { at(place) }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if let Some(other) = &self.against {
            writeln!(f, "{} against {}", escaped(&self.subject), escaped(other))?;
            if self.differences.is_empty() {
                return writeln!(f, "no branch has another hot side, and no block has moved");
            }
            return self.differences.iter().try_for_each(|difference| write!(f, "\n{difference}"));
        }
        if self.is_overview {
            self.write_overview(f)?;
        }
        // An IR file is usually a small test case, so its functions are printed in full.
        let is_small_ir =
            self.code.is_none() && self.applied_percent.is_none() && self.functions.len() <= LISTED;
        if !self.is_overview || is_small_ir {
            self.functions.iter().try_for_each(|function| writeln!(f, "{function}"))?;
        }
        let calls = &self.promoted_calls;
        if self.is_overview || !calls.is_empty() {
            writeln!(f, "promoted indirect calls:{}", if calls.is_empty() { " none" } else { "" })?;
        }
        for call in calls.iter().take(2 * LISTED) {
            let weight = f64::from(call.weight);
            let share = 100.0 * weight / (weight + f64::from(call.other_weight)).max(1.0);
            write!(f, "  {:>12}  {share:5.1}%", call.weight)?;
            writeln!(
                f,
                "  {} -> {}{}",
                escaped(&call.caller),
                escaped(&call.target),
                at(&call.place)
            )?;
        }
        if calls.len() > 2 * LISTED {
            writeln!(f, "  and {} more, in --json", calls.len() - 2 * LISTED)?;
        }
        Ok(())
    }
}

impl Report {
    fn write_overview(&self, f: &mut Formatter<'_>) -> Result {
        if let Some(percent) = self.applied_percent {
            writeln!(f, "profile: {percent:.1}% of its counts applied")?;
        }
        if let Some(CodeSize { hot_bytes, warm_bytes, cold_bytes }) = &self.code {
            writeln!(f, "code: {hot_bytes} bytes hot, {warm_bytes} warm, {cold_bytes} cold")?;
        }
        writeln!(
            f,
            "\nhottest functions, by their part of all blocks that ran (~ marks an estimate):\n    work         calls     bytes  name"
        )?;
        let total: f64 = self.functions.iter().map(|function| function.work).sum();
        for function in self.functions.iter().take(LISTED) {
            let bytes = match function.code_bytes {
                0 if self.code.is_some() => "inlined".to_owned(),
                0 => "-".to_owned(),
                bytes => bytes.to_string(),
            };
            let tilde = if function.is_estimate { "~" } else { "" };
            let work = match 100.0 * function.work / total.max(1.0) {
                ..0.05 => "<0.1%".to_owned(),
                percent => format!("{tilde}{percent:.1}%"),
            };
            let calls = function.calls;
            writeln!(f, " {work:>7}  {calls:>12}  {bytes:>8}  {}", escaped(&function.name))?;
        }
        let none = if self.taken_branches.is_empty() { " none" } else { "" };
        writeln!(f, "\nhottest branches that do not fall through:{none}")?;
        for branch in self.taken_branches.iter().take(LISTED) {
            let (count, name) =
                (count_text(branch.count, branch.is_estimate), escaped(&branch.function));
            let place = at_code(&branch.place, branch.is_shared_dispatch);
            let to = branch.to.map_or("a tail call".to_owned(), |to| format!("#{to}"));
            writeln!(f, "  {count:>12}  {name}, #{} -> {to}{place}", branch.from)?;
        }
        writeln!(f)
    }
}

impl Display for FunctionReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "{}{}", escaped(&self.name), at(&self.place))?;
        if let Some(copy) = &self.copy {
            writeln!(f, "{}", copy.kind.explanation())?;
        }
        if !self.source.lines.is_empty() {
            self.write_source(f)?;
            if self.blocks.is_empty() && self.order.is_none() {
                return writeln!(
                    f,
                    "\nit has no code of its own: it was inlined into all its callers"
                );
            }
            writeln!(f, "\nin the IR that was counted, where some calls are already inlined:")?;
        }
        match self.entry_count {
            Some(count) => writeln!(f, "entry count: {}", count_text(count, self.is_estimate))?,
            None => writeln!(f, "entry count: none, as the profile has nothing that fits it")?,
        }
        let name = |block: u32| escaped(&self.blocks[block as usize].name);
        for branch in &self.branches {
            let (place, count) = (at(&branch.place), count_text(branch.count, self.is_estimate));
            writeln!(f, "\nbranch at {}{place}, run {count} times", name(branch.block))?;
            for edge in &branch.edges {
                let weight = edge.weight.map_or("guessed".to_owned(), |it| format!("weight {it}"));
                let probability = Probability(edge.probability);
                writeln!(f, "  -> {:<8} {weight:<18} {probability}", name(edge.to))?;
            }
        }
        match &self.order {
            Some(order) => self.write_order(order, f),
            None => writeln!(
                f,
                "\nit has no code of its own: it was inlined into all its callers, or dropped"
            ),
        }
    }
}

impl FunctionReport {
    fn write_source(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "calls: {}\n\nlines:", self.calls)?;
        for line in &self.source.lines {
            let Some(count) = line.count else { continue };
            let place = Place { file: line.file.clone(), line: line.line, column: 0 };
            writeln!(f, "  {count:>12}{}", at(&Some(place)))?;
        }
        let mut branches =
            Vec::from_iter(self.source.blocks.iter().filter(|it| it.sides.len() > 1));
        branches.sort_by_key(|block| &block.place);
        for block in branches.into_iter().filter(|block| block.count.may_have_run()) {
            let condition = if block.condition.is_empty() { "call" } else { &block.condition };
            writeln!(f, "\n{}{}", escaped(condition), at(&block.place))?;
            for GroupedSides { name, count, percent, targets, .. } in grouped(block, |to| to) {
                let first = self.source.blocks[targets[0]].first_line.as_ref();
                let to = first.map_or(String::new(), |line| format!("  to line {}", line.number));
                writeln!(f, "  {:<12} {count:>12} {percent:>7}{to}", escaped(&name))?;
            }
        }
        Ok(())
    }

    fn write_order(&self, order: &Order, f: &mut Formatter<'_>) -> Result {
        let source = match order.is_real {
            true => "in the binary",
            false => "by our placement, which lets the likeliest successor come next",
        };
        writeln!(f, "\nblock order {source}:")?;
        if let Some(count) = self.out_of_line_entry_count() {
            writeln!(f, "  this copy takes {count} of the entries; the other calls were inlined")?;
        }
        let name = |id: u64| escaped(&self.name_in_order(id));
        for block in &order.blocks {
            write!(f, "  {:<5}", name(block.id))?;
            if let Some(address) = block.address {
                write!(f, " {address:#x} {:>4} bytes", block.bytes)?;
            }
            let mut jumps = Vec::from_iter(block.jumps.iter().map(|jump| {
                let verb = if jump.falls_through { "falls through to" } else { "jumps to" };
                format!("{verb} {} ({})", name(jump.to), count_text(jump.count, jump.is_estimate))
            }));
            jumps.extend(
                block
                    .tail_call
                    .map(|it| format!("tail-calls ({})", count_text(it.count, it.is_estimate))),
            );
            let jumps = if jumps.is_empty() { "leaves".to_owned() } else { jumps.join(", ") };
            let count = count_text(block.count, block.is_estimate);
            writeln!(
                f,
                " {count:>10} times  {jumps}{}",
                at_code(&block.place, block.is_shared_dispatch)
            )?;
        }
        let taken = |count| count_text(count, order.is_taken_estimated());
        write!(f, "taken branches: {}", taken(order.taken))?;
        if order.is_real {
            let modelled = taken(order.taken_in_our_placement);
            write!(f, " in this order, {modelled} if the likeliest successor came next")?;
        }
        writeln!(f)
    }
}

fn ids(ids: impl ExactSizeIterator<Item = Option<u64>>) -> String {
    let more = ids.len().saturating_sub(BLOCKS_LISTED);
    let names = ids.take(BLOCKS_LISTED).map(|id| id.map_or("?".to_owned(), |id| format!("#{id}")));
    let listed = Vec::from_iter(names).join(" ");
    if more > 0 { format!("{listed} and {more} more") } else { listed }
}

impl Display for Difference {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "{}", escaped(&self.function))?;
        let side = |side: &HotSuccessor| {
            format!(
                "{} ({:.2}%)",
                escaped(&side.to),
                100.0 * Probability(side.probability).as_f64()
            )
        };
        for branch in &self.branches {
            write!(f, "  hot side changed at {}{}", escaped(&branch.block), at(&branch.place))?;
            writeln!(f, ": {} here, {} in the other", side(&branch.hot), side(&branch.other_hot))?;
        }
        if !self.moved.is_empty() {
            writeln!(f, "  blocks that moved: {}", ids(self.moved.iter().copied().map(Some)))?;
            writeln!(f, "    here:  {}", ids(self.order.iter().copied().map(Some)))?;
            writeln!(f, "    other: {}", ids(self.other_order.iter().copied()))?;
        }
        Ok(())
    }
}
