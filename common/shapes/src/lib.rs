//! The data for stale profile matching. A function's *shape* is its CFG, a fingerprint of each
//! block, and the positions of its counters and value sites.
//!
//! The instrumentation pass writes shapes to the section [`pgokit_objfile::names::SHAPES`]. A merge
//! appends those of the functions that ran to the indexed profile, as its *trailer*.
//! `docs/stale-profiles.md` describes the format.

#![forbid(unsafe_code)]

mod collection;
mod error;
mod module_key;
mod shape;
mod store;
mod wire;

pub use collection::Collection;
pub use error::Error;
pub use module_key::{is_codegen_unit, is_same_crate, module_key, test_build_key};
pub use shape::{NamedShape, Shape};
pub use store::{Store, encode_module};

#[cfg(test)]
mod tests {
    use super::*;
    use pgokit_cfg::{
        Arc, BlockFingerprint, BlockId, Cfg, ConditionHash, CounterLayout, EdgeId, FingerprintedCfg,
    };

    fn shape(cfg_hash: u64) -> Shape {
        let successors = [vec![1, 2, 1], vec![0], vec![]];
        let cfg = Cfg::new(successors.map(|targets| targets.into_iter().map(BlockId))).unwrap();
        let fingerprint = |block: BlockId| BlockFingerprint {
            exact: 0xabcd,
            opcodes: 3,
            callees: 4,
            test: ConditionHash(9),
            line: 7 - block.0,
            cases: if block.0 == 0 { vec![-5, 70_000] } else { vec![] },
        };
        Shape {
            cfg_hash,
            graph: FingerprintedCfg { fingerprints: cfg.blocks().map(fingerprint).collect(), cfg },
            layout: CounterLayout {
                counted: vec![Arc::Exit(BlockId(2)), Arc::Edge(EdgeId(3)), Arc::Entry],
                assumed_zero: vec![Arc::Edge(EdgeId(0))],
            },
            selects: vec![(BlockId(1), ConditionHash(5))],
            calls: vec![BlockId(2)],
            sizes: vec![BlockId(0), BlockId(0)],
        }
    }

    #[test]
    fn shapes_come_back_by_name_and_by_module() {
        let mut collection = Collection::default();
        let shapes = [(1, shape(10)), (2, shape(20)), (3, shape(30))];
        collection.add_trailer(&encode_module(module_key(b"src/a.c"), &shapes)).unwrap();
        collection.add_trailer(&encode_module(module_key(b"b.c"), &[(1, shape(11))])).unwrap();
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
        let whole = encode_module(module_key(b"a.c"), &[(1, shape(10))]);
        for index in 1..whole.len() {
            let mut flipped = whole.clone();
            flipped[index] ^= 0x10;
            assert!(Store::open(&whole[..index]).is_err() && Store::open(&flipped).is_err());
        }
    }

    #[test]
    fn a_trailer_of_version_1_still_opens() {
        let store = Store::open(include_bytes!("version-1.bin")).unwrap();
        assert_eq!(store.find(1, 10), Some(shape(10)));
    }
}
