//! The text format of sample profiles. Indentation says what is inlined into what.
//!
//! ```text
//! main:1000:10
//!  1: 10
//!  2.3: 50 parse:30 print:20
//!  4: inlined:200
//!   1: 100
//!  !CFGChecksum: 7
//! ```

mod keywords;
mod read;
mod write;

pub(super) use read::read;
pub(super) use write::write;
