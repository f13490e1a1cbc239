//! Sample profiles, as used by AutoFDO: how often a profiler saw each source line run.
//!
//! A profile maps contexts to samples. A context is a function's name or, in a context-sensitive
//! profile, the chain of calls that led to it. Samples hold the counts of lines, the targets of
//! calls, and the samples of the functions that were inlined.

mod binary;
mod encoding;
mod layout;
mod merge;
mod names;
mod overlap;
mod profile;
mod read;
mod samples;
mod supplement;
mod text;
mod write;

pub use binary::{BinaryOptions, SectionTable};
pub use encoding::Encoding;
pub use layout::ColdContexts;
pub use merge::{MergedSamples, SampleMerge};
pub use names::{Name, Names};
pub use overlap::{FunctionOverlap, Membership, Overlap};
pub use profile::{Context, SampleProfile};
pub use samples::{Call, Location, Samples, at, side_by_side};
pub use supplement::Supplement;
pub use write::SampleWriter;
