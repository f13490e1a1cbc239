//! What it means to be interchangeable with stock.

use pgokit_testkit::{Scratch, TextProfile, ValueSite, profdata};

/// Keeps stock from losing the counts of loops that are left by `exit` or `longjmp`.
pub const EXACT_STOCK: &str = "-mllvm -do-counter-promotion=false";

/// What stock's runtime left in a folder. Each `llvm-profdata` reads one raw version only, and
/// that of LLVM 23 is not packaged, so our merge reads the others.
pub fn stock_counts(dir: &Scratch, folder: &str, version: u32) -> TextProfile {
    if (19..=22).contains(&version) {
        return TextProfile::read(dir.join(folder));
    }
    profdata!(dir).args(["merge", folder, "--llvm-version=22", "-o", "converted.profdata"]).run();
    let mut profile = TextProfile::read(dir.join("converted.profdata"));
    if version < 18 {
        // Stock then put a counter in naked functions, which may hold nothing but assembly.
        profile.records.retain(|record| record.name != "bare");
    }
    profile
}

/// The flag that gives `p.profdata` to stock's pass, in a format that this version reads.
pub fn stock_use(dir: &Scratch, version: u32) -> &'static str {
    profdata!(dir)
        .words(&format!("merge p.profdata --llvm-version={version} -o fit.profdata"))
        .run();
    "-fprofile-use=fit.profdata"
}

fn main_values(site: &ValueSite) -> Vec<(&String, &u64)> {
    let total: u64 = site.values().sum();
    site.iter().filter(|&(_, &count)| count * 10 > total * 3).collect()
}

/// The counts of `unstable` functions depend on addresses.
#[track_caller]
pub fn assert_same_profile(ours: &TextProfile, stock: &TextProfile, unstable: &[&str]) {
    assert_eq!(ours.flags, stock.flags);
    let layout = |profile: &TextProfile| -> Vec<_> {
        let sizes = |r: &pgokit_testkit::TextRecord| {
            [r.counters.len(), r.call_sites.len(), r.size_sites.len(), r.vtable_sites.len()]
        };
        profile.records.iter().map(|r| (r.name.clone(), r.hash, sizes(r))).collect()
    };
    assert_eq!(layout(ours), layout(stock));
    assert!(ours.total() > 0);
    let mut differing = Vec::new();
    for (a, b) in ours.records.iter().zip(&stock.records) {
        let mut sites = a
            .call_sites
            .iter()
            .zip(&b.call_sites)
            .chain(a.size_sites.iter().zip(&b.size_sites))
            .chain(a.vtable_sites.iter().zip(&b.vtable_sites));
        let is_same =
            a.counters == b.counters && sites.all(|(a, b)| main_values(a) == main_values(b));
        if !is_same && !unstable.iter().any(|name| a.name.contains(name)) {
            differing.push(format!("{a:?}\n{b:?}"));
        }
    }
    assert!(
        differing.is_empty(),
        "{} differ:\n{}",
        differing.len(),
        differing[..differing.len().min(30)].join("\n")
    );
}

/// Compares optimized IR, metadata and all, apart from the report that our pass adds and ThinLTO's summary of it.
#[track_caller]
pub fn assert_same_ir(ours: &str, stock: &str) {
    let lines = |ir: &str| -> Vec<String> {
        let is_ours = |line: &&str| {
            line.starts_with("module asm")
                || line.trim_start().starts_with("\".")
                || line.starts_with('^')
                || line.is_empty()
        };
        // Comments list predecessors in the order of their making.
        ir.lines()
            .filter(|line| !is_ours(line))
            .map(|line| line.split(" ; preds").next().unwrap().to_owned())
            .collect()
    };
    let (ours, stock) = (lines(ours), lines(stock));
    assert!(stock.iter().any(|line| line.contains("function_entry_count")));
    let first = ours.iter().zip(&stock).enumerate().find(|(_, (a, b))| a != b);
    assert_eq!(first, None);
    assert_eq!(ours.len(), stock.len());
}
