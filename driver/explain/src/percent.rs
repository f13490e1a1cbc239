//! Percentages that add up to 100.

/// Formats each part's share of the sum, with at most one decimal. A nonzero part is never shown as
/// 0%, and a part is shown as 100% only if all the others are zero.
pub fn percentages(parts: &[u64]) -> Vec<String> {
    const WHOLE: u128 = 1000;
    let total = parts.iter().map(|&part| u128::from(part)).sum::<u128>().max(1);
    let scaled: Vec<u128> = parts.iter().map(|&part| u128::from(part) * WHOLE).collect();
    let mut tenths: Vec<u128> = scaled.iter().map(|part| part / total).collect();
    // Largest remainder method: what rounding down left over goes to the parts that lost most.
    let mut by_remainder: Vec<usize> = (0..parts.len()).filter(|&index| parts[index] > 0).collect();
    by_remainder.sort_by_key(|&index| std::cmp::Reverse(scaled[index] % total));
    let left_over = WHOLE - tenths.iter().sum::<u128>();
    by_remainder.into_iter().take(left_over as usize).for_each(|index| tenths[index] += 1);
    let text = |(&part, tenths): (&u64, u128)| match tenths {
        0 if part > 0 => "<0.1%".to_owned(),
        WHOLE if u128::from(part) < total => ">99.9%".to_owned(),
        _ if tenths % 10 == 0 => format!("{}%", tenths / 10),
        _ => format!("{}.{}%", tenths / 10, tenths % 10),
    };
    parts.iter().zip(tenths).map(text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_add_up_where_rounding_each_would_not() {
        assert_eq!(percentages(&[55, 9945]), ["0.6%", "99.4%"]);
        assert_eq!(percentages(&[1, 1, 1]), ["33.4%", "33.3%", "33.3%"]);
        assert_eq!(percentages(&[u64::MAX, u64::MAX]), ["50%", "50%"]);
    }

    #[test]
    fn rare_is_not_never() {
        assert_eq!(percentages(&[1, 1_000_000]), ["<0.1%", ">99.9%"]);
        assert_eq!(percentages(&[0, 7]), ["0%", "100%"]);
        assert_eq!(percentages(&[0, 0]), ["0%", "0%"]);
    }
}
