//! One profile in every raw layout. Where an `llvm-profdata` of that version is at hand, it vouches
//! for the encoder here.

use crate::stock::{indexed_version, merged, merged_by_stock};
use pgokit_profdata::name_hash;
use pgokit_testkit::{Scratch, TextProfile, profdata};
use rstest::rstest;

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub version: u64,
    pub pointer: usize,
    pub big_endian: bool,
}

pub const NATIVE: Layout = Layout { version: 10, pointer: 8, big_endian: false };

impl Layout {
    fn put(self, out: &mut Vec<u8>, bytes: usize, values: &[u64]) {
        for value in values {
            let mut field = value.to_le_bytes()[..bytes].to_vec();
            field[..if self.big_endian { bytes } else { 0 }].reverse();
            out.extend(field);
        }
    }

    fn since(self, version: u64, values: &[u64]) -> Vec<u64> {
        if self.version >= version { values.to_vec() } else { Vec::new() }
    }

    /// `f` has two counters and calls `g` through a pointer. The program was loaded at `base`.
    pub fn encode(self, base: u64, scale: u64) -> Vec<u8> {
        let pad = |out: &mut Vec<u8>, to: usize| out.resize(out.len().next_multiple_of(to), 0);
        let mut data = Vec::new();
        for (name, first, counters, sites) in [("f", 0, 2, 1), ("g", 16, 1, 0)] {
            let relative = if self.version >= 8 { data.len() as u64 } else { 0 };
            self.put(&mut data, 8, &[name_hash(name.as_bytes()), 77]);
            let pointers = [
                vec![base + first - relative],
                self.since(11, &[0]),
                self.since(9, &[0]),
                vec![base + 0x100 + first, 0],
            ];
            self.put(&mut data, self.pointer, &pointers.concat());
            self.put(&mut data, 4, &[counters]);
            self.put(
                &mut data,
                2,
                &[vec![sites, 0], self.since(10, &[0]), self.since(11, &[0])].concat(),
            );
            pad(&mut data, 4);
            self.put(&mut data, 4, &self.since(9, &[0]));
            pad(&mut data, 8);
        }
        let magic = u64::from_be_bytes(*if self.pointer == 8 {
            b"\xfflprofr\x81"
        } else {
            b"\xfflprofR\x81"
        });
        let header = [
            vec![magic, self.version | 1 << 56],
            self.since(7, &[0]),
            vec![2],
            self.since(5, &[0]),
            vec![3],
            self.since(5, &[0]),
            self.since(9, &[0, 0]),
            self.since(11, &[0, 0, 0]),
            vec![5, base],
            self.since(9, &[0]),
            vec![0],
            self.since(10, &[0, 0]),
            vec![if self.version >= 10 { 2 } else { 1 }],
            if self.version == 6 { vec![0] } else { vec![] },
        ];
        let mut out = Vec::new();
        self.put(&mut out, 8, &header.concat());
        out.extend(data);
        self.put(&mut out, 8, &[scale, 2 * scale, 3 * scale]);
        out.extend(b"\x03\0f\x01g\0\0\0");
        self.put(&mut out, 4, &[40, 1, 0, 1]);
        out.extend([1, 0, 0, 0, 0, 0, 0, 0]);
        self.put(&mut out, 8, &[base + 0x110, 3 * scale]);
        out
    }
}

#[track_caller]
fn assert_scale(profile: &TextProfile, scale: u64) {
    assert_eq!(profile.function("f").counters, [scale, 2 * scale]);
    assert_eq!(profile.function("f").call_sites, [[("g".to_owned(), 3 * scale)].into()]);
    assert_eq!((profile.records.len(), profile.total()), (2, 6 * scale));
}

#[test]
fn every_version_size_and_byte_order_reads_alike() {
    let dir = Scratch::new();
    for version in 4..=11 {
        for (pointer, big_endian) in [(8, false), (8, true), (4, false), (4, true)] {
            let layout = Layout { version, pointer, big_endian };
            let name = format!("all/{version}-{pointer}-{big_endian}");
            dir.write(
                &name,
                [layout.encode(0x1000, 1), vec![0; 16], layout.encode(0x9000, 10)].concat(),
            );
            assert_scale(&merged(&dir, &name), 11);
            assert_eq!(
                indexed_version(&dir, "ours.profdata"),
                [7, 7, 7, 7, 7, 11, 12, 13][version as usize - 4]
            );
            if let Some((_, llvm)) =
                [(7, 13), (8, 14), (10, 22)].into_iter().find(|&(raw, _)| raw == version)
            {
                // LLVM does not swap the addresses of functions.
                let stock = merged_by_stock(&dir, llvm, &name);
                if big_endian { assert_eq!(stock.total(), 66) } else { assert_scale(&stock, 11) }
            }
        }
    }
    assert_scale(&merged(&dir, "all"), 32 * 11);
}

#[test]
fn counters_may_start_askew_as_on_windows() {
    let (dir, mut file) = (Scratch::new(), NATIVE.encode(0x1000, 5));
    let counters = 128 + 2 * 64;
    // One more word of counters, seven bytes of it before the first, and an origin that much lower.
    file.insert(counters + 24, 0);
    file.splice(counters..counters, [0; 7]);
    file[40] += 1;
    file[80..88].copy_from_slice(&(0x1000_u64 - 7).to_le_bytes());
    dir.write("in", file);
    assert_scale(&merged_by_stock(&dir, 22, "in"), 5);
    assert_scale(&merged(&dir, "in"), 5);
}

#[rstest]
fn unknown_versions_are_refused_by_number(#[values(3, 12)] version: u64) {
    let dir = Scratch::new();
    dir.write("in", Layout { version, ..NATIVE }.encode(0x1000, 1));
    profdata!(dir)
        .words("merge in -o out")
        .fails()
        .stderr_has(&format!("raw profile version {version} is unknown"));
}
