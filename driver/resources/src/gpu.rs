//! What differs between AMD's GPUs.

use crate::flags::Flags;

/// The properties of a GPU that decide how many SGPRs are reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gpu {
    generation: u32,
    has_xnack: bool,
    has_architected_scratch: bool,
}

impl Gpu {
    /// `target` ends in the processor and its features, as in `gfx90a:xnack-`.
    pub fn of(target: &str) -> Self {
        let processor = target.rsplit("gfx").next().unwrap_or_default();
        let name = processor.split([':', '"']).next().unwrap_or_default();
        // A generic processor, such as `gfx9-generic`, is named after its generation. Other names
        // end in two more characters, for the minor version and the stepping.
        let major = name.get(..name.len().saturating_sub(2)).unwrap_or_default();
        let major = name.split_once('-').map_or(major, |(number, _)| number);
        let generation = major.parse().unwrap_or(7);
        let supports_xnack = generation == 9 || ["801", "810"].contains(&name);
        Self {
            generation,
            has_xnack: supports_xnack && !target.contains("xnack-"),
            has_architected_scratch: ["94", "95", "9-4"].iter().any(|it| name.starts_with(it)),
        }
    }

    /// The SGPRs for VCC, the XNACK mask and flat scratch are stacked in that order, so the highest
    /// one in use decides the total. This follows `getNumExtraSGPRs` in LLVM's
    /// `AMDGPUBaseInfo.cpp`.
    pub fn reserved_sgprs(self, flags: Flags) -> u32 {
        match self.generation {
            ..8 if flags.flat_scratch => 4,
            8 | 9 if flags.flat_scratch || self.has_architected_scratch => 6,
            8 | 9 if self.has_xnack => 4,
            _ => 2 * u32::from(flags.vcc),
        }
    }
}
