//! The report for a terminal.

use crate::against::{Difference, HotSide};
use crate::explained::{Explained, Order};
use crate::place::Place;
use crate::report::Report;
use pgokit_cfg::Probability;
use pgokit_io::printable;
use std::fmt::{Display, Formatter, Result};

const LISTED: usize = 10;
const BLOCKS_LISTED: usize = 24;

fn shown(name: &str) -> String {
    printable(name.as_bytes())
}

fn marked(count: u64, is_estimate: bool) -> String {
    format!("{}{count}", if is_estimate { "~" } else { "" })
}

fn at(place: &Option<Place>) -> String {
    place.as_ref().map_or(String::new(), |place| {
        format!("  {}:{}", shown(place.file.rsplit('/').next().unwrap_or_default()), place.line)
    })
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if let Some(other) = &self.against {
            writeln!(f, "{} against {}", shown(&self.subject), shown(other))?;
            if self.differences.is_empty() {
                return writeln!(f, "no branch has another hot side, and no block has moved");
            }
            return self.differences.iter().try_for_each(|difference| write!(f, "\n{difference}"));
        }
        if self.is_overview {
            self.write_overview(f)?;
        }
        // An IR file is usually a small case, and has no other order to show.
        if !self.is_overview
            || self.code.is_none()
                && self.applied_percent.is_none()
                && self.functions.len() <= LISTED
        {
            self.functions.iter().try_for_each(|function| writeln!(f, "{function}"))?;
        }
        if self.is_overview || !self.promoted_calls.is_empty() {
            writeln!(
                f,
                "promoted indirect calls:{}",
                if self.promoted_calls.is_empty() { " none" } else { "" }
            )?;
        }
        for call in self.promoted_calls.iter().take(2 * LISTED) {
            let share = 100.0 * f64::from(call.weight)
                / (f64::from(call.weight) + f64::from(call.other_weight)).max(1.0);
            writeln!(
                f,
                "  {:>12}  {share:5.1}%  {} -> {}{}",
                call.weight,
                shown(&call.caller),
                shown(&call.target),
                at(&call.place)
            )?;
        }
        self.promoted_calls
            .len()
            .checked_sub(2 * LISTED)
            .filter(|&more| more > 0)
            .iter()
            .try_for_each(|more| writeln!(f, "  and {more} more, in --json"))
    }
}

impl Report {
    fn write_overview(&self, f: &mut Formatter<'_>) -> Result {
        self.applied_percent
            .iter()
            .try_for_each(|percent| writeln!(f, "profile: {percent:.1}% of its counts applied"))?;
        if let Some(code) = &self.code {
            writeln!(
                f,
                "code: {} bytes hot, {} warm, {} cold",
                code.hot_bytes, code.warm_bytes, code.cold_bytes
            )?;
        }
        writeln!(
            f,
            "\nhottest functions, by their part of all blocks that ran (~ marks an estimate):\n    work       entries     bytes  name"
        )?;
        let total: f64 = self.functions.iter().map(Explained::heat).sum();
        for function in self.functions.iter().take(LISTED) {
            let bytes = match function.code_bytes {
                0 if self.code.is_some() => "inlined".to_owned(),
                0 => "-".to_owned(),
                bytes => bytes.to_string(),
            };
            let about = if function.is_estimate { "~" } else { "" };
            let work = match 100.0 * function.heat() / total.max(1.0) {
                ..0.05 => "<0.1%".to_owned(),
                percent => format!("{about}{percent:.1}%"),
            };
            writeln!(
                f,
                " {work:>7}  {:>12}  {bytes:>8}  {}",
                marked(function.entry_count.unwrap_or(0), function.is_estimate),
                shown(&function.name)
            )?;
        }
        writeln!(
            f,
            "\nhottest branches that do not fall through:{}",
            if self.taken_branches.is_empty() { " none" } else { "" }
        )?;
        for branch in self.taken_branches.iter().take(LISTED) {
            writeln!(
                f,
                "  {:>12}  {}, #{} -> #{}{}",
                marked(branch.count, branch.is_estimate),
                shown(&branch.function),
                branch.from,
                branch.to,
                at(&branch.place)
            )?;
        }
        writeln!(f)
    }
}

impl Display for Explained {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "{}{}", shown(&self.name), at(&self.place))?;
        writeln!(
            f,
            "entry count: {}",
            self.entry_count.map_or(
                "none, as the profile has nothing that fits it".to_owned(),
                |count| marked(count, self.is_estimate)
            )
        )?;
        let name = |block: u32| shown(&self.blocks[block as usize].name);
        for branch in &self.branches {
            writeln!(
                f,
                "\nbranch at {}{}, run {} times",
                name(branch.block),
                at(&branch.place),
                marked(branch.count, self.is_estimate)
            )?;
            for edge in &branch.edges {
                let weight =
                    edge.weight.map_or("guessed".to_owned(), |weight| format!("weight {weight}"));
                writeln!(
                    f,
                    "  -> {:<8} {weight:<18} {}",
                    name(edge.to),
                    Probability(edge.probability)
                )?;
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

impl Explained {
    fn write_order(&self, order: &Order, f: &mut Formatter<'_>) -> Result {
        writeln!(
            f,
            "\n{}",
            if order.is_real {
                "block order in the binary:"
            } else {
                "block order by our placement, which lets the likeliest successor come next:"
            }
        )?;
        if let Some(entries) = self.entries_left_by_inlining() {
            writeln!(
                f,
                "  this copy takes {entries} of the entries; the other calls were inlined"
            )?;
        }
        let name = |id: u64| shown(&self.name_in_order(id));
        for block in &order.blocks {
            let code = block
                .address
                .map(|address| format!(" {address:#x} {:>4} bytes", block.bytes))
                .unwrap_or_default();
            let jumps = block.jumps.iter().map(|jump| {
                format!(
                    "{} {} ({})",
                    if jump.falls_through { "falls through to" } else { "jumps to" },
                    name(jump.to),
                    marked(jump.count, jump.is_estimate)
                )
            });
            let jumps = if block.jumps.is_empty() {
                "leaves".to_owned()
            } else {
                jumps.collect::<Vec<_>>().join(", ")
            };
            writeln!(
                f,
                "  {:<5}{code} {:>10} times  {jumps}{}",
                name(block.id),
                marked(block.count, block.is_estimate),
                at(&block.place)
            )?;
        }
        let taken = |count| marked(count, order.is_taken_estimated());
        match order.is_real {
            true => writeln!(
                f,
                "taken branches: {} in this order, {} if the likeliest successor came next",
                taken(order.taken),
                taken(order.taken_in_our_placement)
            ),
            false => writeln!(f, "taken branches: {}", taken(order.taken)),
        }
    }
}

fn ids(ids: impl ExactSizeIterator<Item = Option<u64>>) -> String {
    let more = if ids.len() > BLOCKS_LISTED {
        format!(" and {} more", ids.len() - BLOCKS_LISTED)
    } else {
        String::new()
    };
    ids.take(BLOCKS_LISTED)
        .map(|id| id.map_or("?".to_owned(), |id| format!("#{id}")))
        .collect::<Vec<_>>()
        .join(" ")
        + &more
}

impl Display for Difference {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "{}", shown(&self.function))?;
        let side = |side: &HotSide| {
            format!("{} ({:.2}%)", shown(&side.to), 100.0 * Probability(side.probability).as_f64())
        };
        for turned in &self.branches {
            writeln!(
                f,
                "  hot side changed at {}{}: {} here, {} in the other",
                shown(&turned.block),
                at(&turned.place),
                side(&turned.hot),
                side(&turned.other_hot)
            )?;
        }
        if !self.moved.is_empty() {
            writeln!(f, "  blocks that moved: {}", ids(self.moved.iter().copied().map(Some)))?;
            writeln!(
                f,
                "    here:  {}\n    other: {}",
                ids(self.order.iter().copied().map(Some)),
                ids(self.other_order.iter().copied())
            )?;
        }
        Ok(())
    }
}
