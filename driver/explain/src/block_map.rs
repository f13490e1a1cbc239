//! Reads `.llvm_bb_addr_map`, in which LLVM 19 to 23 record the final machine blocks. The format
//! must agree with `AsmPrinter::emitBBAddrMapSection` in LLVM's `AsmPrinter.cpp`.

use anyhow::{Context, Result, ensure};
use object::read::elf::SectionHeader;
use object::{Object, ObjectKind, ObjectSection};
use pgokit_cfg::Probability;
use pgokit_objfile::names::BLOCK_MAP_TYPE;
use std::ops::Range;

const VERSIONS: std::ops::RangeInclusive<u8> = 2..=5;

/// One of the flags of a block.
const HAS_TAIL_CALL: u64 = 1 << 1;

/// Rounding never takes more than this from the probability of a block's only edge.
const MAX_ROUNDING: u32 = 1 << 16;

mod feature {
    pub const ENTRY_COUNT: u16 = 1;
    pub const FREQUENCIES: u16 = 1 << 1;
    pub const PROBABILITIES: u16 = 1 << 2;
    pub const MULTIPLE_RANGES: u16 = 1 << 3;
    pub const CALL_SITES: u16 = 1 << 5;
    pub const HASHES: u16 = 1 << 6;
    pub const KNOWN: u16 =
        ENTRY_COUNT | FREQUENCIES | PROBABILITIES | MULTIPLE_RANGES | CALL_SITES | HASHES;
}

pub struct MachineFunction {
    pub entry_count: u64,
    /// In address order, starting with the entry block.
    pub blocks: Vec<MachineBlock>,
}

#[derive(Default)]
pub struct MachineBlock {
    pub id: u64,
    pub address: u64,
    pub size: u64,
    pub has_tail_call: bool,
    pub frequency: u64,
    /// The id of each successor, and its branch probability as a fraction of 2^31.
    pub successors: Vec<(u64, u32)>,
}

impl MachineBlock {
    /// The probability that it leaves its function by a conditional jump, if it has one. LLVM drops
    /// the edge of such a jump, and leaves the probability of the other edge as it was.
    pub fn conditional_tail_call(&self) -> Option<Probability> {
        let &[(_, stays)] = &self.successors[..] else { return None };
        let leaves = Probability::CERTAIN.0.saturating_sub(stays);
        // The flag is not set if an unconditional jump follows.
        (self.has_tail_call || leaves > MAX_ROUNDING).then_some(Probability(leaves))
    }
}

impl MachineFunction {
    /// A block's execution count, as LLVM estimates it from the block frequencies.
    fn count(&self, block: &MachineBlock) -> f64 {
        self.entry_count as f64 * block.frequency as f64 / self.blocks[0].frequency.max(1) as f64
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn uleb128(&mut self) -> Option<u64> {
        leb128::read::unsigned(&mut self.0).ok()
    }

    fn uleb128_if(&mut self, is_present: bool, otherwise: u64) -> Option<u64> {
        if is_present { self.uleb128() } else { Some(otherwise) }
    }

    fn function(&mut self, features: u16) -> Option<MachineFunction> {
        let has = |feature| features & feature != 0;
        let mut blocks = Vec::new();
        for _ in 0..self.uleb128_if(has(feature::MULTIPLE_RANGES), 1)? {
            let mut end = u64::from_le_bytes(self.bytes()?);
            for _ in 0..self.uleb128()? {
                let (id, address) = (self.uleb128()?, end.checked_add(self.uleb128()?)?);
                // The size is encoded as deltas: to the end of each call, then to the block's end.
                let call_sites = self.uleb128_if(has(feature::CALL_SITES), 0)?;
                end = (0..=call_sites)
                    .try_fold(address, |end, _| end.checked_add(self.uleb128()?))?;
                let has_tail_call = self.uleb128()? & HAS_TAIL_CALL != 0;
                self.0.split_off(..if has(feature::HASHES) { 8 } else { 0 })?;
                let size = end - address;
                blocks.push(MachineBlock {
                    id,
                    address,
                    size,
                    has_tail_call,
                    ..MachineBlock::default()
                });
            }
        }
        let entry_count = self.uleb128_if(has(feature::ENTRY_COUNT), 0)?;
        for block in &mut blocks {
            block.frequency = self.uleb128_if(has(feature::FREQUENCIES), 0)?;
            for _ in 0..self.uleb128_if(has(feature::PROBABILITIES), 0)? {
                block.successors.push((self.uleb128()?, self.uleb128()?.try_into().ok()?));
            }
        }
        (!blocks.is_empty()).then_some(MachineFunction { entry_count, blocks })
    }
}

fn parse(section: &[u8]) -> Result<Vec<MachineFunction>> {
    const DAMAGED: &str = "its block map is damaged; build it again";
    let (mut reader, mut functions) = (Reader(section), Vec::new());
    while let Some([version]) = reader.bytes() {
        let features = if version >= 5 {
            reader.bytes().map(u16::from_le_bytes)
        } else {
            reader.bytes().map(|[byte]| byte.into())
        };
        let features = features.context(DAMAGED)?;
        ensure!(
            VERSIONS.contains(&version) && features & !feature::KNOWN == 0,
            "its block map has version {version} and features {features:#x}, which this pgokit cannot read; build with LLVM 19 to 23"
        );
        functions.push(reader.function(features).context(DAMAGED)?);
    }
    Ok(functions)
}

pub fn read(file: &object::File) -> Result<Vec<MachineFunction>> {
    let object::File::Elf64(elf) = file else { return Ok(Vec::new()) };
    let mut functions = Vec::new();
    for section in elf.sections() {
        if section.elf_section_header().sh_type(elf.endian()) == BLOCK_MAP_TYPE {
            functions.extend(parse(&section.uncompressed_data()?)?);
        }
    }
    Ok(functions)
}

/// The address ranges of the machine blocks that never ran in training, within functions that did.
/// The result is empty if the executable has no block map.
pub fn never_run_ranges(program: &[u8]) -> Vec<Range<u64>> {
    let linked =
        object::File::parse(program).ok().filter(|elf| elf.kind() != ObjectKind::Relocatable);
    let functions = linked.and_then(|elf| read(&elf).ok()).unwrap_or_default();
    let trained = functions.iter().filter(|function| function.entry_count > 0);
    let blocks = trained
        .flat_map(|function| function.blocks.iter().filter(|block| function.count(block) < 0.1));
    blocks.map(|block| block.address..block.address + block.size).collect()
}
