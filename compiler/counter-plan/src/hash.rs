//! The CFG hash, which tells whether a profile record was made for this version of a function. It
//! must equal that of `FuncPGOInstrumentation::computeCFGHash` in LLVM's `PGOInstrumentation.cpp`.

use crate::rules::PgoVariant;
use crate::sites::Sites;
use pgokit_cfg::Cfg;
use pgokit_raw_format::values::ValueKind;

/// The top four bits of a hash are flags.
const HASH_MASK: u64 = u64::MAX >> 4;
const CONTEXT_SENSITIVE: u64 = 1 << 60;

pub fn cfg_hash(cfg: &Cfg, sites: &Sites, variant: PgoVariant) -> u64 {
    let numbers = number_blocks(cfg);
    let targets = cfg.edges().flat_map(|edge| numbers[cfg.target(edge).index()].to_le_bytes());
    let totals = [
        sites.selects.len(),
        sites.values[ValueKind::CallTarget].len(),
        sites.values[ValueKind::MemorySize].len(),
        cfg.arcs().count(),
    ];
    let totals = totals.into_iter().flat_map(|total| (total as u64).to_le_bytes());
    let flags = if variant == PgoVariant::ContextSensitive { CONTEXT_SENSITIVE } else { 0 };
    (((checksum(totals) << 28) + checksum(targets)) & HASH_MASK) | flags
}

/// Numbers the blocks from 1, in the order in which they first appear as an end of an arc. LLVM's
/// `CFGMST.h` does the same.
fn number_blocks(cfg: &Cfg) -> Vec<u32> {
    let mut numbers = vec![0; cfg.block_count()];
    let mut last = 0;
    for (source, target) in cfg.arcs().map(|arc| cfg.arc_ends(arc)) {
        for block in [source, target].into_iter().flatten() {
            if numbers[block.index()] == 0 {
                last += 1;
                numbers[block.index()] = last;
            }
        }
    }
    numbers
}

/// CRC-32 without the final inversion, also known as JAMCRC.
fn checksum(bytes: impl Iterator<Item = u8>) -> u64 {
    u64::from(!crc32fast::hash(&bytes.collect::<Vec<u8>>()))
}
