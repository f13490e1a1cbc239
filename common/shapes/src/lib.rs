//! A function's shape is its graph, with fingerprints of its blocks and what each counter counts.
//!
//! The instrument pass leaves shapes in a [`SECTION`] of the program. A merge stores those of the
//! functions that ran after the end of the indexed profile. `docs/stale-profiles.md` has the format.

#![forbid(unsafe_code)]

mod collection;
mod store;
mod wire;

pub use collection::Collection;
pub use store::Store;

use pgokit_cfg::{BlockId, CounterLayout, Sketch, Test};

pub const SECTION: &str = ".pgokit.shapes";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub cfg_hash: u64,
    pub sketch: Sketch,
    pub layout: CounterLayout,
    pub selects: Vec<(BlockId, Test)>,
    /// The block of each value site.
    pub calls: Vec<BlockId>,
    pub sizes: Vec<BlockId>,
}

/// A shape with the hash of its function's name.
pub type Named = (u64, Shape);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("its shapes are damaged")]
    Damaged,
    #[error("its shapes have version {0}, which is newer than this pgokit")]
    Newer(u32),
    #[error("it is not an ELF program or library")]
    NotElf,
    #[error("it has no shapes")]
    Missing,
}

/// The bits of a module's key that tell the codegen units of one crate apart.
const UNIT_BITS: u32 = 0xff;

/// Stands for a source file, wherever its folder is, or for a codegen unit, whatever its crate's hash.
pub fn module_key(source: &[u8]) -> u32 {
    let file = source.rsplit(|&byte| byte == b'/').next().unwrap_or(source);
    // rustc names a unit `CRATE.HASH-cgu.NUMBER`.
    let unit = str::from_utf8(file).ok().and_then(|name| {
        let (stem, number) = name.split_once("-cgu.")?;
        Some((stem.split_once('.')?.0, number.parse::<u32>().ok()?))
    });
    unit.map_or_else(
        || crc32fast::hash(file),
        |(name, number)| crc32fast::hash(name.as_bytes()) & !UNIT_BITS | number & UNIT_BITS,
    )
}

/// Whether two keys are of codegen units of one crate.
pub fn is_same_crate(a: u32, b: u32) -> bool {
    a & !UNIT_BITS == b & !UNIT_BITS
}

/// One module's part of the [`SECTION`].
pub fn encode_module(source: &[u8], shapes: &[Named]) -> Vec<u8> {
    let functions =
        shapes.iter().map(|(name, shape)| (module_key(source), wire::Function::of(*name, shape)));
    store::encode(functions.collect(), flate2::Compression::fast())
}

#[cfg(test)]
mod tests {
    use super::*;
    use pgokit_cfg::{Arc, Cfg, EdgeId, Print};

    fn shape(cfg_hash: u64) -> Shape {
        let cfg = Cfg::new(
            [vec![1, 2, 1], vec![0], vec![]].map(|targets| targets.into_iter().map(BlockId)),
        )
        .unwrap();
        let print = |block: BlockId| Print {
            exact: 0xabcd,
            opcodes: 3,
            callees: 4,
            test: Test(9),
            line: 7 - block.0,
            cases: if block.0 == 0 { vec![-5, 70_000] } else { vec![] },
        };
        Shape {
            cfg_hash,
            sketch: Sketch { prints: cfg.blocks().map(print).collect(), cfg },
            layout: CounterLayout {
                counted: vec![Arc::Exit(BlockId(2)), Arc::Edge(EdgeId(3)), Arc::Entry],
                assumed_zero: vec![Arc::Edge(EdgeId(0))],
            },
            selects: vec![(BlockId(1), Test(5))],
            calls: vec![BlockId(2)],
            sizes: vec![BlockId(0), BlockId(0)],
        }
    }

    #[test]
    fn shapes_come_back_by_name_and_by_module() {
        let mut collection = Collection::default();
        collection
            .add_trailer(&encode_module(
                b"src/a.c",
                &[(1, shape(10)), (2, shape(20)), (3, shape(30))],
            ))
            .unwrap();
        collection.add_trailer(&encode_module(b"b.c", &[(1, shape(11))])).unwrap();
        let trailer = collection.encode(|name, _| name != 3);
        let store = Store::open(&trailer).unwrap();
        assert_eq!(
            [store.find(1, 10), store.find(1, 11), store.find(3, 30)],
            [Some(shape(10)), Some(shape(11)), None]
        );
        assert_eq!(store.module(module_key(b"moved/a.c")), [(1, shape(10)), (2, shape(20))]);
    }

    #[test]
    fn every_cut_and_every_flipped_byte_is_refused() {
        let whole = encode_module(b"a.c", &[(1, shape(10))]);
        for index in 1..whole.len() {
            let mut flipped = whole.clone();
            flipped[index] ^= 0x10;
            assert!(Store::open(&whole[..index]).is_err() && Store::open(&flipped).is_err());
        }
    }

    #[test]
    fn a_trailer_of_version_1_still_opens() {
        assert_eq!(
            Store::open(include_bytes!("version-1.bin")).unwrap().find(1, 10),
            Some(shape(10))
        );
    }
}
