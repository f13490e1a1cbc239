//! What differs between AMD's GPUs.

use crate::flags::Flags;

/// What decides how many SGPRs are reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gpu {
    generation: u32,
    has_xnack: bool,
    has_architected_scratch: bool,
}

impl Gpu {
    /// `target` ends in the processor and its features, as in `gfx90a:xnack-`.
    pub fn of(target: &str) -> Self {
        let name = target
            .rsplit("gfx")
            .next()
            .unwrap_or_default()
            .split([':', '"'])
            .next()
            .unwrap_or_default();
        // Generic processors are named after their generation.
        let generation = name
            .split_once('-')
            .map_or(name.get(..name.len().saturating_sub(2)).unwrap_or_default(), |(number, _)| {
                number
            })
            .parse()
            .unwrap_or(7);
        Self {
            generation,
            has_xnack: (generation == 9 || ["801", "810"].contains(&name))
                && !target.contains("xnack-"),
            has_architected_scratch: ["94", "95", "9-4"]
                .iter()
                .any(|family| name.starts_with(family)),
        }
    }

    /// VCC, the XNACK mask and flat scratch lie above each other, so the highest in use counts.
    pub fn reserved_sgprs(self, flags: Flags) -> u32 {
        match self.generation {
            ..8 if flags.flat_scratch => 4,
            8 | 9 if flags.flat_scratch || self.has_architected_scratch => 6,
            8 | 9 if self.has_xnack => 4,
            _ => 2 * u32::from(flags.vcc),
        }
    }
}
