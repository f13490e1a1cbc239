//! Seeded sample profiles in text, with every part that the format has.

use std::fmt::Write;

use crate::random::Random;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Lines,
    Probes,
    Contexts,
    ProbeContexts,
    Preinlined,
}

impl Sort {
    pub const ALL: [Self; 5] =
        [Self::Lines, Self::Probes, Self::Contexts, Self::ProbeContexts, Self::Preinlined];

    pub fn has_contexts(self) -> bool {
        matches!(self, Self::Contexts | Self::ProbeContexts)
    }

    fn has_probes(self) -> bool {
        matches!(self, Self::Probes | Self::ProbeContexts | Self::Preinlined)
    }
}

const NAMES: u64 = 12;

fn name(index: u64) -> String {
    match index % 3 {
        0 => format!("_Z2f{index}i"),
        1 => format!("f{index}.__uniq.77"),
        _ => format!("f{index}"),
    }
}

/// Profiles from different seeds share functions and lines, and agree in their checksums.
pub fn samples(sort: Sort, seed: u64) -> String {
    let (mut random, mut text) = (Random(seed), String::new());
    let mut headers = std::collections::BTreeSet::new();
    for _ in 0..3 * NAMES {
        let function = random.below(NAMES);
        let mut header = name(function);
        if sort.has_contexts() {
            for _ in 0..random.below(3) {
                header = format!("{}:{} @ {header}", name(random.below(3)), location(&mut random));
            }
            header = format!("[{header}]");
        }
        if headers.insert(header.clone()) {
            let most = 10_u64.pow(1 + random.below(7) as u32);
            // No two totals are equal, since LLVM lists such functions in the order of a hash table.
            let total = 64 * random.below(most) + headers.len() as u64;
            writeln!(text, "{header}:{total}:{}", random.below(most)).unwrap();
            body(&mut text, &mut random, sort, function, most, 1);
        }
    }
    text
}

fn location(random: &mut Random) -> String {
    match (1 + random.below(4), random.below(4)) {
        (line, 0) => format!("{line}.{}", 1 + 300 * random.below(2)),
        (line, _) => line.to_string(),
    }
}

fn body(
    text: &mut String,
    random: &mut Random,
    sort: Sort,
    function: u64,
    most: u64,
    depth: usize,
) {
    let indent = " ".repeat(depth);
    for _ in 0..1 + random.below(5) {
        write!(text, "{indent}{}: {}", location(random), random.below(most)).unwrap();
        let first = random.below(NAMES);
        for target in first..first + random.below(5).saturating_sub(2) {
            write!(text, " {}:{}", name(target), 1 + random.below(most)).unwrap();
        }
        text.push('\n');
    }
    let first = random.below(NAMES);
    for callee in (first..first + random.below(3)).filter(|_| depth < 4 && !sort.has_contexts()) {
        let (location, total) = (location(random), random.below(most));
        writeln!(text, "{indent}{location}: {}:{total}", name(callee)).unwrap();
        body(text, random, sort, callee, most, depth + 1);
    }
    if sort.has_probes() {
        writeln!(text, "{indent}!CFGChecksum: {}", u64::MAX - function).unwrap();
    }
    if sort == Sort::Preinlined && depth > 1 || sort == Sort::ProbeContexts && function < 4 {
        writeln!(text, "{indent}!Attributes: {}", if depth > 1 { 2 } else { 1 }).unwrap();
    }
}
