//! Selects the ranges of sizes for which a call gets an inline case.

use std::ops::RangeInclusive;

/// Each range costs a branch for the sizes outside it.
const MAX_RANGES: usize = 3;
/// A range must cover this share of the calls that reach its test.
const MIN_SHARE: f64 = 0.4;
/// The cost of one piece, relative to the cost of the call that is saved.
const PIECE_COST: f64 = 0.06;

/// A range of sizes that is handled by `pieces` accesses of `piece_bytes` bytes each. The accesses
/// may overlap, so the same branch-free code covers every size from one piece to all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeRange {
    /// Zero for the range that contains only the size zero.
    pub piece_bytes: u64,
    pub pieces: u64,
}

impl SizeRange {
    pub fn sizes(self) -> RangeInclusive<u64> {
        self.piece_bytes..=self.piece_bytes * self.pieces
    }

    fn covers(self, bucket: &RangeInclusive<u64>) -> bool {
        self.sizes().contains(bucket.start()) && self.sizes().contains(bucket.end())
    }
}

/// A histogram of a call's sizes.
#[derive(Clone, Debug)]
pub struct Sizes(Vec<(RangeInclusive<u64>, u64)>);

impl Sizes {
    /// Reads LLVM's pairs of value and count, where a value is the smallest size of its bucket. See
    /// `InstrProfGetRangeRepValue` in `InstrProfData.inc`.
    pub fn of(seen: &[[u64; 2]]) -> Self {
        let bucket = |min: u64| match min {
            513.. => min..=u64::MAX,
            9.. if !min.is_power_of_two() => min..=min.next_power_of_two() - 1,
            _ => min..=min,
        };
        Self(seen.iter().map(|&[min, count]| (bucket(min), count)).collect())
    }

    pub fn total(&self) -> u64 {
        self.count_where(|_| true)
    }

    pub fn count_where(&self, test: impl Fn(&RangeInclusive<u64>) -> bool) -> u64 {
        let passing = self.0.iter().filter(|(bucket, _)| test(bucket));
        passing.fold(0, |sum, &(_, count)| sum.saturating_add(count))
    }

    /// The ranges to test, in order. Each comes with the number of calls inside it, and the number
    /// that go on to the next test.
    pub fn size_ranges(mut self, widest_piece: u64) -> Vec<(SizeRange, [u64; 2])> {
        let widths = [1, 2, 4, 8, 16].into_iter().filter(|&bytes| bytes <= widest_piece);
        let all = widths.flat_map(|bytes| [(bytes, 2), (bytes, 4)]).chain([(0, 0)]);
        let all = all.map(|(piece_bytes, pieces)| SizeRange { piece_bytes, pieces });
        let mut chosen = Vec::new();
        while chosen.len() < MAX_RANGES {
            let covered = |range: SizeRange| self.count_where(|bucket| range.covers(bucket));
            let gain = |range| covered(range) as f64 * (1.0 - PIECE_COST * range.pieces as f64);
            let Some(best) = all.clone().max_by(|&a, &b| gain(a).total_cmp(&gain(b))) else {
                break;
            };
            let (taken, total) = (covered(best), self.total());
            if taken == 0 || (taken as f64) < MIN_SHARE * total as f64 {
                break;
            }
            chosen.push((best, [taken, total - taken]));
            self.0.retain(|(bucket, _)| !best.covers(bucket));
        }
        chosen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(seen: &[[u64; 2]]) -> Vec<RangeInclusive<u64>> {
        Sizes::of(seen).size_ranges(16).iter().map(|(range, _)| range.sizes()).collect()
    }

    #[test]
    fn a_narrow_spread_gets_two_pieces_and_a_wide_one_four() {
        assert_eq!(chosen(&[[9, 90], [16, 10]]), [8..=16]);
        assert_eq!(chosen(&[[5, 50], [9, 50]]), [4..=16]);
        assert_eq!(chosen(&[[17, 50], [33, 30], [0, 20]]), [16..=64, 0..=0]);
    }

    #[test]
    fn large_and_rare_sizes_stay_with_the_library() {
        assert_eq!(chosen(&[[513, 70], [3, 30]]), []);
        assert_eq!(chosen(&[[65, 1], [u64::MAX, u64::MAX]]), []);
        assert_eq!(chosen(&[[4, 0]]), []);
    }
}
