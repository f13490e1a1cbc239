//! Calls, lines and the sides of branches in real programs, beside what `llvm-cov` counts for the
//! same input.

use crate::coverage_map::{Branch, Covered, Position};
use crate::programs::{CPP, LUA, Program, RUST};
use pgokit_testkit::{Workload, pgokit};
use rstest::rstest;
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

/// What a figure claims about the true count. An estimate without bounds claims nothing.
#[derive(Clone, Copy, Debug)]
struct Claim {
    least: u64,
    most: u64,
}

impl Claim {
    fn of(figure: &Value) -> Self {
        if figure["is_estimate"] == false {
            return Self { least: number(&figure["count"]), most: number(&figure["count"]) };
        }
        Self {
            least: figure["at_least"].as_u64().unwrap_or(0),
            most: figure["at_most"].as_u64().unwrap_or(u64::MAX),
        }
    }

    fn sum(claims: impl Iterator<Item = Self>) -> Self {
        let add = |a: Self, b: Self| Self {
            least: a.least + b.least,
            most: a.most.saturating_add(b.most),
        };
        claims.fold(Self { least: 0, most: 0 }, add)
    }

    fn holds(self, count: u64) -> bool {
        (self.least..=self.most).contains(&count)
    }

    fn is_exact(self) -> bool {
        self.least == self.most
    }
}

const OTHER_REGION: &str = "lines with the count of another of their regions";

#[derive(Default)]
struct Comparison {
    faults: Vec<String>,
    /// How many figures of each kind were compared.
    totals: BTreeMap<&'static str, usize>,
    texts: HashMap<String, Vec<String>>,
}

/// One function of the source. In Rust it has all instances of a generic function, since their
/// symbols differ between the two builds.
#[derive(Default)]
struct Pair<'a> {
    ours: Vec<&'a Value>,
    theirs: Vec<&'a Covered>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Symbol(String),
    /// Whether it is a closure, and its line.
    Rust(bool, u64),
}

/// rustc has replaced each call of these by a constant, and they have no variable either.
const WITHOUT_TRACE: [&str; 1] = ["10regex_lite3nfaNtB2_6ConfigNt"];

/// Without white space and outer `!` and parentheses. Also tells whether the `!` were odd.
fn normalized(condition: &str) -> (String, bool) {
    let (mut text, mut is_negated) = (String::from_iter(condition.split_whitespace()), false);
    loop {
        let mut depths = text.bytes().scan(0, |depth, byte| {
            *depth += i32::from(byte == b'(') - i32::from(byte == b')');
            Some(*depth)
        });
        if text.starts_with('(') && depths.position(|depth| depth == 0) == Some(text.len() - 1) {
            text = text[1..text.len() - 1].to_owned();
        } else if text.starts_with('!') {
            (text, is_negated) = (text[1..].to_owned(), !is_negated);
        } else {
            return (text, is_negated);
        }
    }
}

impl Comparison {
    fn note(&mut self, kind: &'static str) {
        *self.totals.entry(kind).or_default() += 1;
    }

    fn text(&mut self, file: &str, start: Position, end: Position) -> String {
        let read = || {
            String::from_utf8_lossy(&std::fs::read(file).unwrap())
                .lines()
                .map(String::from)
                .collect()
        };
        let lines = self.texts.entry(file.to_owned()).or_insert_with(read);
        let whole = lines[start.0 as usize - 1..end.0 as usize].join("\n");
        let cut = (lines[end.0 as usize - 1].len() + 1).saturating_sub(end.1 as usize);
        whole.get(start.1 as usize - 1..whole.len() - cut).unwrap_or_default().to_owned()
    }

    fn calls(&mut self, pair: &Pair) {
        let truth: u64 = pair.theirs.iter().map(|it| it.calls).sum();
        let claim = Claim::sum(pair.ours.iter().map(|it| Claim::of(&it["calls"])));
        self.note(if claim.is_exact() { "exact calls" } else { "other calls" });
        if !claim.holds(truth) {
            let Covered { symbol, file, .. } = pair.theirs[0];
            let fault = if pair.ours.is_empty() { "is missing" } else { "has other calls" };
            self.faults.push(format!(
                "{file}:{}: {symbol} {fault}: {claim:?}, not {truth}",
                pair.theirs[0].start().0
            ));
        }
    }

    fn lines(&mut self, pair: &Pair) {
        let (mut claims, file) = (BTreeMap::<u64, Vec<Claim>>::new(), &pair.theirs[0].file);
        for line in pair.ours.iter().flat_map(|it| items(&it["source"]["lines"])) {
            if line["is_estimate"].is_boolean() && is_same_file(&line["file"], file) {
                claims.entry(number(&line["line"])).or_default().push(Claim::of(line));
            }
        }
        for (line, claims) in
            claims.into_iter().filter(|(_, claims)| claims.len() == pair.ours.len())
        {
            let claim = Claim::sum(claims.into_iter());
            let Some(truth) = pair.theirs.iter().map(|it| it.line_count(line)).sum::<Option<u64>>()
            else {
                continue;
            };
            let of_regions = pair.theirs.iter().map(|it| it.counts_on(line));
            let of_regions =
                of_regions.reduce(|a, b| a.iter().zip(b).map(|(a, b)| a + b).collect());
            if claim.holds(truth) {
                self.note(if claim.is_exact() { "exact lines" } else { "other lines" });
            } else if of_regions.into_iter().flatten().any(|count| claim.holds(count)) {
                // `llvm-cov` gives some lines the count of the code around them: a macro that is
                // the body of an `if`, an arm of `?:`, or a range-based `for` without a brace.
                self.note(OTHER_REGION);
            } else {
                let text = self.text(file, (line, 1), (line, u64::MAX));
                self.faults.push(format!(
                    "{file}:{line}: line has {claim:?}, not {truth}: {}",
                    text.trim()
                ));
            }
        }
    }

    fn branches(&mut self, pair: &Pair) {
        let file = &pair.theirs[0].file;
        let mut ours = BTreeMap::<(Position, &str, usize), Vec<&Value>>::new();
        for function in &pair.ours {
            let mut ordinals = HashMap::new();
            let blocks = items(&function["source"]["blocks"]).iter();
            for block in blocks.filter(|it| {
                items(&it["sides"]).len() > 1 && is_same_file(&it["place"]["file"], file)
            }) {
                let at = (number(&block["place"]["line"]), number(&block["place"]["column"]));
                let ordinal = ordinals.entry(at).and_modify(|it| *it += 1).or_insert(0);
                ours.entry((at, block["condition"].as_str().unwrap(), *ordinal))
                    .or_default()
                    .push(block);
            }
        }
        let summed = |(index, branch): (usize, &Branch)| {
            let side = |side: usize| {
                pair.theirs.iter().filter_map(|it| Some(it.branches.get(index)?.counts[side])).sum()
            };
            Branch { counts: [side(0), side(1)], ..*branch }
        };
        let theirs = Vec::from_iter(pair.theirs[0].branches.iter().enumerate().map(summed));
        for ((at, condition, _), blocks) in
            ours.into_iter().filter(|(_, it)| it.len() == pair.ours.len())
        {
            let sides = || blocks.iter().flat_map(|block| items(&block["sides"]));
            let claims = ["true", "false"]
                .map(|name| Claim::sum(sides().filter(|it| it["name"] == name).map(Claim::of)));
            let is_right = match condition {
                "switch" if !file.ends_with(".rs") => self.cases(sides(), &theirs),
                _ if sides().any(|side| side["name"] == "true") => {
                    self.condition(file, at, condition, claims, &theirs)
                }
                _ => true,
            };
            if !is_right {
                let near = Vec::from_iter(
                    theirs.iter().filter(|it| it.start.0 == at.0).map(|it| it.counts),
                );
                self.faults.push(format!(
                    "{file}:{}: `{condition}` has {claims:?}, not one of {near:?}",
                    at.0
                ));
            }
        }
    }

    fn cases<'a>(&mut self, sides: impl Iterator<Item = &'a Value>, theirs: &[Branch]) -> bool {
        let mut cases =
            sides.filter(|side| side["name"] != "default" && side["is_estimate"] == false);
        cases.all(|side| {
            self.note("exact cases");
            theirs.iter().any(|branch| side["count"] == branch.counts[0]) || side["count"] == 0
        })
    }

    /// A condition that is shown as it was written must have the counts of that text, side by side.
    /// One that is shown as compiled must have those of a condition at its place, in either order.
    fn condition(
        &mut self,
        file: &str,
        at: Position,
        text: &str,
        claims: [Claim; 2],
        theirs: &[Branch],
    ) -> bool {
        let here = Vec::from_iter(theirs.iter().filter(|it| it.start <= at && at < it.end));
        let fits = |branch: &Branch, is_swapped: bool| {
            (0..2).all(|side| claims[side].holds(branch.counts[side ^ usize::from(is_swapped)]))
        };
        let is_exact = claims.iter().all(|claim| claim.is_exact());
        let (ours, is_negated) = normalized(text);
        let on_line =
            theirs.iter().filter(|it| !it.is_in_macro && (it.start.0..=it.end.0).contains(&at.0));
        let mut written = Vec::new();
        for branch in on_line {
            let (theirs, is_also_negated) = normalized(&self.text(file, branch.start, branch.end));
            written.extend((theirs == ours).then(|| fits(branch, is_negated != is_also_negated)));
        }
        if !written.is_empty() {
            self.note(if is_exact { "exact conditions as written" } else { "other conditions" });
            return written.contains(&true);
        }
        // `llvm-cov` splits `a && b`, and has no branch where the compiler has added a test, or in
        // an arm of `?:` that is itself a condition.
        let never_ran =
            claims.iter().all(|claim| claim.most == 0) && here.iter().all(|it| it.is_in_macro);
        if here.is_empty() || never_ran || text.contains("&&") || text.contains("||") {
            self.note("conditions that llvm-cov lacks");
            return true;
        }
        self.note(if is_exact { "exact conditions as compiled" } else { "other conditions" });
        here.iter().any(|branch| fits(branch, false) || fits(branch, true))
    }
}

fn is_same_file(ours: &Value, theirs: &str) -> bool {
    ours.as_str().and_then(|ours| ours.rsplit('/').next()) == theirs.rsplit('/').next()
}

fn compare(program: &Program) -> Comparison {
    let (dir, export) = program.coverage();
    let covered = Covered::all(&export);
    let report =
        pgokit!(program.built()).args(["explain", program.workload.program, "--json"]).run().json();
    let mut pairs = BTreeMap::<(PathBuf, Key), Pair>::new();
    let relative = |file: &str| {
        let path = std::fs::canonicalize(file).unwrap_or_default();
        let within = [dir.path(), program.built()].iter().find_map(|it| path.strip_prefix(it).ok());
        within.unwrap_or(&path).to_owned()
    };
    for function in items(&report["functions"]).iter().filter(|it| it["copy"].is_null()) {
        let Some(file) = function["place"]["file"].as_str() else { continue };
        let symbol = function["symbol"].as_str().unwrap().rsplit(';').next().unwrap();
        let key = match file.ends_with(".rs") {
            true => Key::Rust(
                function["name"].as_str().unwrap().split('<').any(|it| it.ends_with("closure}}")),
                number(&function["place"]["line"]),
            ),
            false => Key::Symbol(symbol.to_owned()),
        };
        pairs.entry((relative(file), key)).or_default().ours.push(function);
    }
    let is_library =
        |file: &str| ["/c++/", "/clang/", "/rustc/"].iter().any(|it| file.contains(it));
    for function in covered.iter().filter(|it| !is_library(&it.file)) {
        let (file, line) = (relative(&function.file), function.start().0);
        let key = match function.file.ends_with(".rs") {
            false => Key::Symbol(function.symbol.clone()),
            true if !function.symbol.starts_with("_RNC") => Key::Rust(false, line),
            // The regions of a closure may start on the line after its parameters.
            true => Key::Rust(
                true,
                line - u64::from(
                    !pairs.contains_key(&(file.clone(), Key::Rust(true, line)))
                        && pairs.contains_key(&(file.clone(), Key::Rust(true, line - 1))),
                ),
            ),
        };
        if function.calls > 0 || pairs.contains_key(&(file.clone(), key.clone())) {
            pairs.entry((file, key)).or_default().theirs.push(function);
        }
    }
    let mut comparison = Comparison::default();
    pairs.retain(|_, pair| {
        pair.theirs
            .first()
            .is_some_and(|it| !WITHOUT_TRACE.iter().any(|name| it.symbol.contains(name)))
    });
    for pair in pairs.values_mut().filter(|pair| pair.theirs.iter().any(|it| it.calls > 0)) {
        pair.theirs.retain(|it| it.calls > 0);
    }
    for pair in pairs.values() {
        comparison.calls(pair);
        comparison.lines(pair);
        comparison.branches(pair);
    }
    println!("{:#?}", comparison.totals);
    comparison
}

/// `least` has the fewest exact calls, lines and conditions as written that must be compared.
#[rstest]
#[case::c(&LUA, [500, 4500, 600])]
#[case::cpp(&CPP, [350, 2000, 150])]
#[case::rust(&RUST, [160, 1300, 150])]
fn each_function_is_found_and_each_unmarked_figure_is_exact(
    #[case] program: &Program,
    #[case] least: [usize; 3],
) {
    let Comparison { faults, totals, .. } = compare(program);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    for (kind, least) in
        ["exact calls", "exact lines", "exact conditions as written"].into_iter().zip(least)
    {
        assert!(totals[kind] >= least, "{totals:?}");
    }
    assert!(100 * totals[OTHER_REGION] < totals["exact lines"], "{totals:?}");
}

/// Prints each difference. Some are to be expected here: memchr branches on the alignment of
/// addresses, and rustc leaves no trace of a function that only returns a constant.
#[rstest]
#[case::sqlite(Workload::SQLITE, 0)]
#[case::zstd(Workload::ZSTD, 0)]
#[case::regex_and_serde(Workload::RUST, 1)]
#[ignore = "takes minutes"]
fn in_larger_programs(#[case] workload: Workload, #[case] percent_allowed: usize) {
    let Comparison { faults, totals, .. } = compare(&Program::train(workload));
    println!("{}", faults.join("\n"));
    assert!(100 * faults.len() <= percent_allowed * totals["exact lines"]);
}
