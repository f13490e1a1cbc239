//! Chooses the ranges of size that a call is worth doing in place for.

use std::ops::RangeInclusive;

/// Each range costs a branch for the sizes that it does not hold.
const MAX_WINDOWS: usize = 3;
/// Of the calls that come as far as its branch, a range must take this share.
const MIN_SHARE: f64 = 0.4;
/// What a piece costs, as a share of the call that is saved.
const PIECE_COST: f64 = 0.06;

/// The sizes from one piece to all of them. Pieces may overlap, so that no size needs a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Zero for the window that holds only size zero.
    pub piece_bytes: u64,
    pub pieces: u64,
}

impl Window {
    pub fn sizes(self) -> RangeInclusive<u64> {
        self.piece_bytes..=self.piece_bytes * self.pieces
    }

    fn holds(self, range: &RangeInclusive<u64>) -> bool {
        self.sizes().contains(range.start()) && self.sizes().contains(range.end())
    }
}

/// How often a call had each range of size.
#[derive(Clone, Debug)]
pub struct Sizes(Vec<(RangeInclusive<u64>, u64)>);

impl Sizes {
    /// From LLVM's pairs of value and count, where a value is the least size of its range.
    pub fn of(seen: &[[u64; 2]]) -> Self {
        let range = |least: u64| match least {
            513.. => least..=u64::MAX,
            9.. if !least.is_power_of_two() => least..=least.next_power_of_two() - 1,
            _ => least..=least,
        };
        Self(seen.iter().map(|&[least, count]| (range(least), count)).collect())
    }

    pub fn total(&self) -> u64 {
        self.count_where(|_| true)
    }

    pub fn count_where(&self, test: impl Fn(&RangeInclusive<u64>) -> bool) -> u64 {
        let passing = self.0.iter().filter(|(range, _)| test(range));
        passing.fold(0, |sum, &(_, count)| sum.saturating_add(count))
    }

    /// The windows to try, in their order, each with the counts of the calls that it takes and
    /// that it passes on.
    pub fn windows(mut self, widest_piece: u64) -> Vec<(Window, [u64; 2])> {
        let widths = [1, 2, 4, 8, 16].into_iter().filter(|&bytes| bytes <= widest_piece);
        let all = widths.flat_map(|bytes| [(bytes, 2), (bytes, 4)]).chain([(0, 0)]);
        let all = all.map(|(piece_bytes, pieces)| Window { piece_bytes, pieces });
        let mut chosen = Vec::new();
        while chosen.len() < MAX_WINDOWS {
            let held = |window: Window| self.count_where(|range| window.holds(range));
            let gain = |window| held(window) as f64 * (1.0 - PIECE_COST * window.pieces as f64);
            let Some(best) = all.clone().max_by(|&a, &b| gain(a).total_cmp(&gain(b))) else {
                break;
            };
            let (taken, total) = (held(best), self.total());
            if taken == 0 || (taken as f64) < MIN_SHARE * total as f64 {
                break;
            }
            chosen.push((best, [taken, total - taken]));
            self.0.retain(|(range, _)| !best.holds(range));
        }
        chosen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(seen: &[[u64; 2]]) -> Vec<RangeInclusive<u64>> {
        Sizes::of(seen).windows(16).iter().map(|(window, _)| window.sizes()).collect()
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
