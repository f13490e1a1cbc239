//! Runs both tools, and compares what they make.

use pgokit_testkit::{Scratch, TextProfile, profdata};

/// An IR profile with every part that the text format has. The bitmap comes last, since LLVM
/// gives it to all later records too.
pub const SAMPLE: &str = ":ir\n:temporal_prof_traces\n2\n2\n1\na,dir/x.c;b,\n3\ndir/x.c;b,c,a\n\n\
    a\n1\n3\n10\n20\n0\n3\n0\n2\n2\ndir/x.c;b:5\nc:1\n0\n1\n1\n2\n8:3\n1:1\n2\n1\n1\n_ZTV1A:4\n\n\
    dir/x.c;b\n2\n1\n0\n\n_Z1di\n4\n2\n900\n1\n\nc\n3\n2\n5\n7\n$2\n0x1\n0x2a\n";

/// What our merge makes of these arguments, by way of an indexed profile that stock reads.
#[track_caller]
pub fn merged(dir: &Scratch, arguments: &str) -> TextProfile {
    profdata!(dir).words("merge -o ours.profdata").words(arguments).run();
    TextProfile::read(dir.join("ours.profdata"))
}

#[track_caller]
pub fn merged_by_stock(dir: &Scratch, version: u32, arguments: &str) -> TextProfile {
    dir.llvm("llvm-profdata", version).words("merge -o stock.profdata").words(arguments).run();
    TextProfile::read(dir.join("stock.profdata"))
}

pub fn indexed_version(dir: &Scratch, file: &str) -> u8 {
    dir.bytes(file)[8]
}

/// What `llvm-profdata-22` prints.
#[track_caller]
pub fn stock(dir: &Scratch, line: &str) -> String {
    dir.llvm("llvm-profdata", 22).words(line).run().stdout
}

#[track_caller]
pub fn assert_prints_as_llvm(dir: &Scratch, line: &str) {
    assert_eq!(profdata!(dir).words(line).run().stdout, stock(dir, line), "{line}");
}
