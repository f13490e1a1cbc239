//! The factor by which a merge multiplies the counts of one input.

use std::fmt;

const DECIMALS: usize = 9;
const UNIT: u64 = 10_u64.pow(DECIMALS as u32);

/// A positive decimal number. It is exact, so that merges give the same bytes on every machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight {
    whole: u64,
    billionths: u64,
}

impl From<u64> for Weight {
    fn from(whole: u64) -> Self {
        Self { whole, billionths: 0 }
    }
}

impl Weight {
    pub const ONE: Self = Self { whole: 1, billionths: 0 };

    /// Reads a number such as `3`, `0.9` or `.25`. Decimals after the ninth are ignored.
    pub fn parse(text: &str) -> Option<Self> {
        let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
        if !decimals.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let whole = if whole.is_empty() { 0 } else { whole.parse().ok()? };
        let billionths = format!("{decimals:0<DECIMALS$.DECIMALS$}").parse().ok()?;
        ((whole, billionths) != (0, 0)).then_some(Self { whole, billionths })
    }

    /// `None` on overflow. It rounds down, so that a count which fades again and again reaches zero.
    #[inline]
    pub fn times(self, count: u64) -> Option<u64> {
        let whole = count.checked_mul(self.whole)?;
        if self.billionths == 0 {
            return Some(whole);
        }
        let part = u128::from(count) * u128::from(self.billionths) / u128::from(UNIT);
        whole.checked_add(part as u64)
    }

    #[inline]
    pub fn saturating_times(self, count: u64) -> u64 {
        self.times(count).unwrap_or(u64::MAX)
    }
}

impl fmt::Display for Weight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = format!(".{:0DECIMALS$}", self.billionths);
        write!(f, "{}{}", self.whole, decimals.trim_end_matches('0').trim_end_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_are_read_printed_and_applied() {
        for (text, shown, product) in [("10", "10", 990), (".25", "0.25", 24), ("1.50", "1.5", 148)]
        {
            let weight = Weight::parse(text).unwrap();
            assert_eq!((&*weight.to_string(), weight.times(99)), (shown, Some(product)));
        }
        for text in ["", ".", "0", "0.0", "-1", "1e3", "0.-5", "1.2.3", "0.0000000001"] {
            assert_eq!(Weight::parse(text), None, "{text}");
        }
    }
}
