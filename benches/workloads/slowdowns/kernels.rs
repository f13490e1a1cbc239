//! Small programs that a profile can make slower. It takes the same arguments as `kernels.c`.

use std::hint::black_box;

/// Longer than a branch predictor can memorize.
const SIZE: usize = 1 << 16;

struct Data {
    is_other: bool,
    bytes: Vec<u8>,
    words: Vec<u32>,
    out: Vec<u32>,
    /// All zero in training, and random in the other input.
    choices: Vec<u8>,
}

impl Data {
    fn pick<T>(&self, trained: T, other: T) -> T {
        black_box(if self.is_other { other } else { trained })
    }
}

#[inline(never)]
fn distance(a: &[u8], b: &[u8]) -> u32 {
    a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b))).sum()
}

fn short_distance(data: &mut Data) -> u32 {
    let (calls, length) = data.pick((8000, 8), (300, 512));
    (0..calls).map(|at| distance(&data.bytes[at..][..length], &data.bytes[at + 9..])).sum()
}

#[inline(never)]
fn accumulate(out: &mut [u32], from: &[u32]) {
    out.iter_mut().zip(from).for_each(|(out, from)| *out = out.wrapping_add(from >> 2));
}

fn short_accumulate(data: &mut Data) -> u32 {
    let (calls, length) = data.pick((8000, 12), (400, 800));
    (0..calls).for_each(|at| accumulate(&mut data.out[at % 64 * 16..][..length], &data.words));
    data.out[3]
}

#[inline(never)]
fn reduce(mode: u8, words: &[u32]) -> u32 {
    match mode {
        0 => words.iter().fold(0, |sum, word| sum ^ word),
        1 => words.iter().map(|word| word / 7).fold(0, u32::wrapping_add),
        _ => words.iter().filter(|word| *word & 3 == 0).count() as u32,
    }
}

fn untrained_arm(data: &mut Data) -> u32 {
    (0..100)
        .map(|call| reduce(data.pick(0, 1 + call % 2), &data.words[..3000]))
        .fold(0, |a, b| a ^ b)
}

#[inline(never)]
fn smooth(words: &[u32], out: &mut Vec<u32>) {
    out.clear();
    out.extend(words.windows(3).map(|three| (three[0] + 2 * three[1] + three[2]) / 4));
}

fn untrained_iterators(data: &mut Data) -> u32 {
    if !data.is_other {
        return reduce(black_box(0), &data.words);
    }
    (0..50).for_each(|_| smooth(&data.words[..3000], &mut data.out));
    data.out[5]
}

#[inline(never)]
fn apply(out: &mut [u32], words: &[u32], is_wanted: bool, shifts: &[bool; 2]) {
    if !is_wanted {
        out[0] += 1;
        return;
    }
    for (out, word) in out.iter_mut().zip(words) {
        if shifts[0] {
            *out = word >> 3;
        } else if shifts[1] {
            *out = out.wrapping_add(word / (*out | 1));
        }
    }
}

/// The loop vectorizes only once it has been unswitched.
fn untrained_unswitch(data: &mut Data) -> u32 {
    for _ in 0..data.pick(40_000, 200) {
        apply(&mut data.out[..3000], &data.words, data.is_other, black_box(&[true, false]));
    }
    data.out[1]
}

fn untrained_sort(data: &mut Data) -> u32 {
    if !data.is_other {
        return reduce(black_box(0), &data.words);
    }
    data.out.copy_from_slice(&data.words);
    data.out[..6000].sort_unstable();
    data.out[77]
}

#[inline(never)]
fn merge(left: &[u32], right: &[u32], out: &mut [u32]) {
    let (mut from_left, mut from_right) = (0, 0);
    while from_left < left.len() && from_right < right.len() {
        let (a, b) = (left[from_left], right[from_right]);
        out[from_left + from_right] = a.min(b);
        (from_left, from_right) =
            if a <= b { (from_left + 1, from_right) } else { (from_left, from_right + 1) };
    }
}

/// In training, the left side always goes first.
fn biased_merge(data: &mut Data) -> u32 {
    let ascending = |choices: &[u8]| {
        let sums = choices.iter().scan(0, |sum, &step| {
            *sum += u32::from(step);
            Some(*sum)
        });
        Vec::from_iter(sums)
    };
    let (left, right) = data.choices.split_at(SIZE / 2);
    merge(&ascending(left), &ascending(right), &mut data.out);
    data.out[999]
}

#[inline(never)]
fn walk(choices: &[u8]) -> u32 {
    let step = |state: u32, &choice: &u8| {
        if choice < 128 { state / 2 + 7 } else { state.wrapping_mul(5) ^ 3 }
    };
    choices.iter().fold(1, step)
}

fn biased_walk(data: &mut Data) -> u32 {
    walk(&data.choices)
}

type Kernel = fn(&mut Data) -> u32;

const KERNELS: [(&str, Kernel); 8] = [
    ("short_distance", short_distance),
    ("short_accumulate", short_accumulate),
    ("untrained_arm", untrained_arm),
    ("untrained_iterators", untrained_iterators),
    ("untrained_unswitch", untrained_unswitch),
    ("untrained_sort", untrained_sort),
    ("biased_merge", biased_merge),
    ("biased_walk", biased_walk),
];

fn main() {
    let arguments = Vec::from_iter(std::env::args());
    let [_, name, input, times] = &arguments[..] else {
        return KERNELS.iter().for_each(|(name, _)| println!("{name}"));
    };
    let next =
        |seed: &u64| Some(seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    let random = Vec::from_iter(std::iter::successors(Some(1), next).take(SIZE));
    let is_other = input == "other";
    let mut data = Data {
        is_other,
        bytes: random.iter().map(|seed| (seed >> 56) as u8).collect(),
        words: random.iter().map(|seed| (seed >> 40) as u32).collect(),
        out: vec![0; SIZE],
        choices: random.iter().map(|seed| (seed >> 32) as u8 * u8::from(is_other)).collect(),
    };
    let (_, run) = KERNELS.iter().find(|(known, _)| known == name).expect("the kernel is listed");
    let times: u32 = times.parse().expect("the last argument is a number");
    println!("{}", (0..times).fold(0_u32, |sum, _| sum.wrapping_mul(3) ^ run(&mut data)));
}
