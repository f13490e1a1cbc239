//! Classifies the hot functions of two profiles as newly hot, no longer hot, or changed.

use super::report::{Change, Diff, Flip, Function};
use super::significance;
use foldhash::HashMap;

/// A share has to change by this factor, so that a function at the threshold is not reported.
const MIN_FACTOR: f64 = 2.0;
/// With less overlap, a function's counts are spread differently.
const MIN_OVERLAP: f64 = 0.8;

/// A function in one profile.
pub(super) struct Measured {
    pub name: Vec<u8>,
    pub sum: f64,
    pub is_hot: bool,
    /// In a sample profile, the count of its hottest line. Significance is tested on this and not
    /// on the sum, because one sample of branch records (LBR) counts for many lines.
    pub samples: Option<u64>,
}

/// How the counts within one function differ.
#[derive(Default)]
pub(super) struct BodyDiff {
    pub has_other_code: bool,
    /// From 0 to 1, if the counts can be compared.
    pub overlap: Option<f64>,
    pub flips: Vec<Flip>,
    pub lacks_shape: bool,
}

/// `shown` formats a name for output. `stable` gives a key that stays the same when only the
/// mangling of a symbol changes.
#[derive(Clone, Copy)]
pub(crate) struct Naming<'a> {
    pub shown: &'a dyn Fn(&[u8]) -> String,
    pub stable: &'a dyn Fn(&[u8]) -> String,
}

/// `compare_bodies` receives a function's indices in `old` and in `new`, and compares its body.
pub(super) fn compare(
    [old, new]: [&[Measured]; 2],
    naming: Naming,
    compare_bodies: impl Fn(usize, usize) -> BodyDiff,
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
    // Normalize by the functions that stayed hot. Otherwise one new hot function would shrink every
    // other share.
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
            samples => significance::differ(samples.map(|count| count.unwrap_or(0) as f64), totals),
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
                let body = compare_bodies(a, b);
                let changes = [
                    (old[a].name != new[b].name, Change::Symbol),
                    (body.has_other_code, Change::Code),
                    (has_grown || has_shrunk, Change::Heat),
                    (body.overlap.is_some_and(|overlap| overlap < MIN_OVERLAP), Change::Counts),
                    (!body.flips.is_empty(), Change::Branches),
                ];
                let found = changes.into_iter().filter_map(|(is_so, what)| is_so.then_some(what));
                function.changes.extend(found);
                diff.functions_without_shapes += usize::from(body.lacks_shape);
                diff.flipped.extend(body.flips);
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

/// Pairs functions by name, and then the remaining ones by their stable name if that is
/// unambiguous. Returns their indices on both sides.
fn pair(sides: [&[Measured]; 2], naming: Naming) -> Vec<[Option<usize>; 2]> {
    let [old, new] = sides;
    let mut unpaired: HashMap<&[u8], usize> =
        old.iter().enumerate().map(|(place, function)| (&function.name[..], place)).collect();
    let (mut pairs, mut singles) =
        (Vec::new(), std::collections::BTreeMap::<_, [Vec<usize>; 2]>::new());
    let mut add_single = |side: usize, place: usize| {
        singles.entry((naming.stable)(&sides[side][place].name)).or_default()[side].push(place)
    };
    for (place, function) in new.iter().enumerate() {
        match unpaired.remove(&function.name[..]) {
            Some(counterpart) => pairs.push([Some(counterpart), Some(place)]),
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
