//! Scales 64-bit counts to LLVM's 32-bit branch weights.

/// Divides all counts of one branch by the same number, so that each fits in 32 bits.
pub fn branch_weights(counts: &[u64]) -> impl Iterator<Item = u32> {
    let largest = counts.iter().copied().max().unwrap_or(0);
    let divisor = largest / u64::from(u32::MAX) + 1;
    counts.iter().map(move |count| (count / divisor) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_counts_stay_and_large_ones_keep_their_ratio() {
        assert!(branch_weights(&[2, 4]).eq([2, 4]));
        let large = [10_000_000_000, 5_000_000_000, 2];
        assert!(branch_weights(&large).eq([3_333_333_333, 1_666_666_666, 0]));
        assert!(branch_weights(&[u64::MAX, 0]).eq([u32::MAX - 1, 0]));
    }
}
