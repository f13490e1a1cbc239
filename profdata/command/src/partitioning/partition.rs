//! Recursive balanced partitioning, after Dhulipala and others, "Compressing Graphs and Indexes
//! with Recursive Graph Bisection" (2016).

use super::pages::FUNCTIONS_PER_PAGE;

const MAX_ROUNDS: usize = 20;
/// Below this share of the heaviest group's weight, a gain comes from rounding.
const MIN_GAIN: f64 = 1e-9;

/// A function with the groups that it is in.
pub(super) struct Member {
    /// Its index in the initial order.
    pub rank: usize,
    pub groups: Vec<u32>,
}

/// Reorders `members` so that those of one group lie together. `weights` has one for each group.
pub(super) fn partition(members: &mut [Member], weights: &[f64]) {
    members.sort_unstable_by_key(|member| member.rank);
    if members.len() <= FUNCTIONS_PER_PAGE {
        return;
    }
    let weights = keep_divisible_groups(members, weights);
    let (left, right) =
        members.split_at_mut((members.len() / 2).next_multiple_of(FUNCTIONS_PER_PAGE));
    let mut cut = Cut::new([left, right], &weights);
    for _ in 0..MAX_ROUNDS {
        if !cut.improve([left, right]) {
            break;
        }
    }
    partition(left, &weights);
    partition(right, &weights);
}

/// Drops the groups that no bisection can affect, those with one member or with all of them, and
/// renumbers the rest. Returns their weights.
fn keep_divisible_groups(members: &mut [Member], weights: &[f64]) -> Vec<f64> {
    let mut sizes = vec![0; weights.len()];
    members.iter().flat_map(|member| &member.groups).for_each(|&group| sizes[group as usize] += 1);
    let mut kept = Vec::new();
    let number = |(size, &weight)| {
        (1 < size && size < members.len()).then(|| {
            kept.push(weight);
            kept.len() as u32 - 1
        })
    };
    let numbers: Vec<Option<u32>> = sizes.into_iter().zip(weights).map(number).collect();
    for member in members {
        member.groups = member.groups.iter().filter_map(|&group| numbers[group as usize]).collect();
    }
    kept
}

/// How the groups are spread over two halves.
struct Cut<'a> {
    weights: &'a [f64],
    /// For each group, its members in each half.
    sizes: Vec<[usize; 2]>,
    /// What a group gains as it grows from this size by one in a half. Large groups gain more, so
    /// it pays to move a member to where the others are.
    growth: Vec<f64>,
}

impl<'a> Cut<'a> {
    fn new(halves: [&[Member]; 2], weights: &'a [f64]) -> Self {
        let mut sizes = vec![[0; 2]; weights.len()];
        for (side, half) in halves.into_iter().enumerate() {
            half.iter()
                .flat_map(|member| &member.groups)
                .for_each(|&group| sizes[group as usize][side] += 1);
        }
        let worth = |size: usize| size as f64 * (size as f64 + 1.0).log2();
        let growth =
            (0..=halves[0].len() + halves[1].len()).map(|size| worth(size + 1) - worth(size));
        Self { weights, sizes, growth: growth.collect() }
    }

    /// The gain from moving a member out of the half `from`.
    fn gain(&self, member: &Member, from: usize) -> f64 {
        let of_group = |&group: &u32| {
            let sizes = self.sizes[group as usize];
            self.weights[group as usize]
                * (self.growth[sizes[1 - from]] - self.growth[sizes[from] - 1])
        };
        member.groups.iter().map(of_group).sum()
    }

    /// Updates the group sizes for a member that moves to the other half, and returns the gain.
    fn move_out(&mut self, member: &Member, from: usize) -> f64 {
        let gain = self.gain(member, from);
        for &group in &member.groups {
            self.sizes[group as usize][from] -= 1;
            self.sizes[group as usize][1 - from] += 1;
        }
        gain
    }

    /// Swaps the pairs of members with the highest gains, and returns whether any were swapped.
    fn improve(&mut self, [left, right]: [&mut [Member]; 2]) -> bool {
        let [from_left, from_right] = [(0, &*left), (1, &*right)].map(|(side, half)| {
            let mut gains: Vec<(f64, usize)> =
                half.iter().map(|member| self.gain(member, side)).zip(0..).collect();
            gains.sort_by(|a, b| b.0.total_cmp(&a.0));
            gains
        });
        let mut has_swapped = false;
        let pairs = from_left.into_iter().zip(from_right);
        for ((_, a), (_, b)) in pairs.take_while(|(a, b)| a.0 + b.0 > MIN_GAIN) {
            // Earlier swaps have changed the gains. Accepting only swaps that still gain guarantees
            // termination.
            if self.move_out(&left[a], 0) + self.move_out(&right[b], 1) > MIN_GAIN {
                std::mem::swap(&mut left[a], &mut right[b]);
                has_swapped = true;
            } else {
                self.move_out(&right[b], 0);
                self.move_out(&left[a], 1);
            }
        }
        has_swapped
    }
}
