//! Sorts the hot functions of two profiles into those that came, went and changed.

use foldhash::HashMap;

use super::chance;
use super::report::{Change, Diff, Flip, Function};

/// A share has to change by this factor, so that a function at the threshold is not reported.
const MIN_FACTOR: f64 = 2.0;
/// With less overlap, a function's counts are spread differently.
const MIN_OVERLAP: f64 = 0.8;

/// A function in one profile.
pub(super) struct Measured {
    pub name: Vec<u8>,
    pub sum: f64,
    pub is_hot: bool,
    /// In a sample profile, the count of its hottest line. Chance is judged by that and not by the
    /// sum, since one sample of branch records counts for many lines.
    pub samples: Option<u64>,
}

/// How one function differs within.
#[derive(Default)]
pub(super) struct Inside {
    pub has_other_code: bool,
    /// From 0 to 1, if the counts can be compared.
    pub overlap: Option<f64>,
    pub flips: Vec<Flip>,
    pub lacks_shape: bool,
}

/// How names are shown, and by which name a function is found again if its symbol has changed.
#[derive(Clone, Copy)]
pub(crate) struct Naming<'a> {
    pub shown: &'a dyn Fn(&[u8]) -> String,
    pub lasting: &'a dyn Fn(&[u8]) -> String,
}

/// `look_inside` gets a function's place in `old` and in `new`.
pub(super) fn compare(
    [old, new]: [&[Measured]; 2],
    naming: Naming,
    look_inside: impl Fn(usize, usize) -> Inside,
) -> Diff {
    let mut pairs = pair([old, new], naming);
    let functions = |&[a, b]: &[Option<usize>; 2]| [a.map(|a| &old[a]), b.map(|b| &new[b])];
    let are_hot = |pair: &_| functions(pair).map(|function| function.is_some_and(|it| it.is_hot));
    pairs.retain(|pair| are_hot(pair).contains(&true));

    let totals =
        [old, new].map(|all| all.iter().map(|function| function.sum).sum::<f64>().max(1.0));
    let shares = |pair: &_| [0, 1].map(|side| Some(functions(pair)[side]?.sum / totals[side]));
    let heat = |pair: &_| shares(pair).into_iter().flatten().fold(0.0, f64::max);
    pairs.sort_by(|a, b| heat(b).total_cmp(&heat(a)));
    // Heat is measured among the functions that stayed hot: one newcomer shrinks every share.
    let stayed = [0, 1].map(|side| {
        let both = pairs.iter().filter(|pair| are_hot(pair) == [true; 2]);
        both.filter_map(|pair| shares(pair)[side]).sum::<f64>()
    });
    let scale = if stayed[1] > 0.0 { stayed[0] / stayed[1] } else { 1.0 };

    let count_hot = |all: &[Measured]| all.iter().filter(|function| function.is_hot).count();
    let mut diff = Diff {
        old_hot_functions: count_hot(old),
        new_hot_functions: count_hot(new),
        ..Diff::default()
    };
    for pair in &pairs {
        let ([was, is], [old_share, new_share]) = (functions(pair), shares(pair));
        let Some(name) = is.or(was).map(|function| (naming.shown)(&function.name)) else {
            continue;
        };
        let mut function = Function { name, old_share, new_share, changes: Vec::new() };
        let (before, now) = (old_share.unwrap_or(0.0), new_share.unwrap_or(0.0));
        let is_real = match [was, is].map(|function| function.and_then(|it| it.samples)) {
            [None, None] => true,
            samples => chance::differ(samples.map(|count| count.unwrap_or(0) as f64), totals),
        };
        let has_grown = is_real && now * scale >= MIN_FACTOR * before;
        let has_shrunk = is_real && before >= MIN_FACTOR * now * scale;
        match (are_hot(pair), *pair) {
            ([false, true], _) if has_grown => {
                diff.stale_share += now;
                diff.came.push(function);
            }
            ([true, false], _) if has_shrunk => diff.went.push(function),
            (_, [Some(a), Some(b)]) => {
                let inside = look_inside(a, b);
                let changes = [
                    (old[a].name != new[b].name, Change::Symbol),
                    (inside.has_other_code, Change::Code),
                    (has_grown || has_shrunk, Change::Heat),
                    (inside.overlap.is_some_and(|overlap| overlap < MIN_OVERLAP), Change::Counts),
                    (!inside.flips.is_empty(), Change::Branches),
                ];
                function
                    .changes
                    .extend(changes.into_iter().filter_map(|(is_so, what)| is_so.then_some(what)));
                diff.functions_without_shapes += usize::from(inside.lacks_shape);
                diff.flipped.extend(inside.flips);
                if !function.changes.is_empty() {
                    diff.stale_share += now;
                    diff.changed.push(function);
                }
            }
            _ => {}
        }
    }
    diff
}

/// The places of each function on both sides.
fn pair(sides: [&[Measured]; 2], naming: Naming) -> Vec<[Option<usize>; 2]> {
    let [old, new] = sides;
    let mut unpaired: HashMap<&[u8], usize> =
        old.iter().enumerate().map(|(place, function)| (&function.name[..], place)).collect();
    let (mut pairs, mut singles) =
        (Vec::new(), std::collections::BTreeMap::<_, [Vec<usize>; 2]>::new());
    let mut add_single = |side: usize, place: usize| {
        singles.entry((naming.lasting)(&sides[side][place].name)).or_default()[side].push(place)
    };
    for (place, function) in new.iter().enumerate() {
        match unpaired.remove(&function.name[..]) {
            Some(twin) => pairs.push([Some(twin), Some(place)]),
            None => add_single(1, place),
        }
    }
    (0..old.len())
        .filter(|&place| unpaired.contains_key(&old[place].name[..]))
        .for_each(|place| add_single(0, place));
    for [gone, added] in singles.into_values() {
        if let ([a], [b]) = (&gone[..], &added[..]) {
            pairs.push([Some(*a), Some(*b)]);
        } else {
            pairs.extend(gone.into_iter().map(|place| [Some(place), None]));
            pairs.extend(added.into_iter().map(|place| [None, Some(place)]));
        }
    }
    pairs
}
