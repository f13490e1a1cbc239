//! A count that may be known only within bounds.

use serde::ser::{Serialize, SerializeMap, Serializer};
use std::fmt::{self, Display, Formatter};

/// Bounds are close if they differ by at most this fraction of the lower one.
const CLOSE: u64 = 10;

/// How often something ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub least: u64,
    /// `u64::MAX` if there is no upper bound.
    pub most: u64,
    /// Whether the bounds rest on counts that may themselves be off.
    pub is_approximate: bool,
}

impl Tally {
    pub const UNKNOWN: Self = Self::at_most(u64::MAX);

    pub const fn exact(count: u64) -> Self {
        Self { least: count, most: count, is_approximate: false }
    }

    pub const fn at_most(most: u64) -> Self {
        Self { least: 0, most, is_approximate: false }
    }

    pub const fn at_least(least: u64) -> Self {
        Self { least, ..Self::UNKNOWN }
    }

    #[must_use]
    pub fn approximate_if(self, is_approximate: bool) -> Self {
        Self { is_approximate: self.is_approximate || is_approximate, ..self }
    }

    pub fn is_exact(self) -> bool {
        self.least == self.most && !self.is_approximate
    }

    pub fn may_have_run(self) -> bool {
        self.most > 0
    }

    /// One number that stands for it, unless the bounds are too far apart for that.
    pub fn figure(self) -> Option<u64> {
        (self.most < u64::MAX && self.most - self.least <= self.least / CLOSE)
            .then(|| self.least.midpoint(self.most))
    }

    /// The number by which it is sorted and coloured.
    pub fn rank(self) -> u64 {
        self.figure().unwrap_or(if self.most == u64::MAX { self.least } else { self.most })
    }

    /// The count of whichever of the two ran more often.
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        let (least, most) = (self.least.max(other.least), self.most.max(other.most));
        Self { least, most, ..self }.approximate_if(other.is_approximate)
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.least = self.least.saturating_add(other.least);
        self.most = self.most.saturating_add(other.most);
        *self = self.approximate_if(other.is_approximate);
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(&match (self.figure(), self.least, self.most) {
            (Some(count), ..) if self.is_exact() => count.to_string(),
            (Some(count), ..) => format!("~{count}"),
            (None, 0, u64::MAX) => "?".to_owned(),
            (None, ..) if self.is_approximate => "?".to_owned(),
            (None, least, u64::MAX) => format!(">={least}"),
            (None, least, most) => format!("{least}..{most}"),
        })
    }
}

impl Serialize for Tally {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("count", &self.figure())?;
        map.serialize_entry("is_estimate", &!self.is_exact())?;
        if self.least != self.most && !self.is_approximate {
            map.serialize_entry("at_least", &self.least)?;
            map.serialize_entry("at_most", &(self.most < u64::MAX).then_some(self.most))?;
        }
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_close_bounds_become_one_figure() {
        let between = |least, most| Tally { least, most, is_approximate: false }.to_string();
        assert_eq!([between(7, 7), between(100, 110)], ["7", "~105"]);
        assert_eq!([between(100, 111), between(0, 1)], ["100..111", "0..1"]);
        assert_eq!([between(5, u64::MAX), between(0, u64::MAX)], [">=5", "?"]);
        assert_eq!(Tally::exact(7).approximate_if(true).to_string(), "~7");
    }
}
