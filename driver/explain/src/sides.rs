//! Joins the sides of a branch that lead to the same place, and gives each its name and percentage.

use crate::function_report::{Side, SourceBlock};
use crate::percent::percentages;
use crate::tally::Tally;
use std::collections::HashMap;
use std::hash::Hash;

/// More cases or variants than this are counted instead of listed.
const MAX_LISTED: usize = 3;

pub struct GroupedSides {
    pub name: String,
    pub count: Tally,
    /// `?` if the counts are not known well enough.
    pub percent: String,
    /// From 0 to 1. Without a percentage, all sides that may have run have the same.
    pub probability: f64,
    /// The hottest comes first.
    pub targets: Vec<usize>,
}

/// Groups a block's sides by the `key` of their targets.
pub fn grouped<K: Eq + Hash>(block: &SourceBlock, key: impl Fn(usize) -> K) -> Vec<GroupedSides> {
    let (mut groups, mut indices) = (Vec::<Vec<&Side>>::new(), HashMap::new());
    for side in &block.sides {
        let index = *indices.entry(key(side.to)).or_insert(groups.len());
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(side);
    }
    let counts =
        Vec::from_iter(groups.iter().map(|sides| sides.iter().map(|it| it.count).sum::<Tally>()));
    let guesses =
        Vec::from_iter(groups.iter().map(|sides| sides.iter().map(|it| it.guess).sum::<u64>()));
    let is_guessed =
        !counts.iter().any(|count| count.may_have_run()) && guesses.iter().any(|&it| it > 0);
    let tilde = if is_guessed || !counts.iter().all(|count| count.is_exact()) { "~" } else { "" };
    let figures = if is_guessed { Some(guesses) } else { figures(&counts) };
    let percents = figures.as_deref().map(percentages);
    let shares =
        figures.unwrap_or_else(|| counts.iter().map(|count| count.may_have_run().into()).collect());
    let total = shares.iter().map(|&share| share as f64).sum::<f64>().max(1.0);
    let group = |(index, mut sides): (usize, Vec<&Side>)| {
        let name = joined_name(&sides);
        sides.sort_by_key(|side| (std::cmp::Reverse(side.count.rank()), side.to));
        let mut targets = Vec::new();
        sides
            .iter()
            .for_each(|side| targets.extend((!targets.contains(&side.to)).then_some(side.to)));
        let percent = match (tilde, percents.as_ref().map(|it| &*it[index])) {
            (_, None) => "?".to_owned(),
            ("~", Some("<0.1%")) => "~0%".to_owned(),
            ("~", Some(">99.9%")) => "~100%".to_owned(),
            (_, Some(percent)) => format!("{tilde}{percent}"),
        };
        GroupedSides {
            name,
            count: counts[index],
            percent,
            probability: shares[index] as f64 / total,
            targets,
        }
    };
    groups.into_iter().enumerate().map(group).collect()
}

/// One number for each count, if their uncertainty is small beside their sum.
fn figures(counts: &[Tally]) -> Option<Vec<u64>> {
    counts.iter().copied().sum::<Tally>().figure()?;
    Some(counts.iter().map(|count| count.least.midpoint(count.most)).collect())
}

fn joined_name(sides: &[&Side]) -> String {
    let names = Vec::from_iter(sides.iter().map(|side| &*side.name));
    let (default, rest) = match &names[..] {
        [name] if !name.contains(" | ") => return (*name).to_owned(),
        ["true", "false"] | ["false", "true"] => return "either".to_owned(),
        ["goto", ..] => return format!("{} labels", names.len()),
        ["default", rest @ ..] => ("default, ", rest),
        all => ("", all),
    };
    let cases: Option<Vec<&str>> = rest.iter().map(|name| name.strip_prefix("case ")).collect();
    let variants =
        Vec::from_iter(rest.iter().flat_map(|it| it.split(" | ")).filter(|it| !it.is_empty()));
    match cases {
        Some(cases) if cases.len() <= MAX_LISTED => format!("{default}case {}", cases.join(", ")),
        None if variants.len() <= MAX_LISTED => format!("{default}{}", variants.join(" | ")),
        Some(cases) => format!("{default}{} cases", cases.len()),
        None => format!("{default}{} variants", variants.len()),
    }
}
