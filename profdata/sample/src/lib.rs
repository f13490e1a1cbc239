//! Sample profiles, as used by AutoFDO: how often a profiler saw each source line run.
//!
//! A profile maps contexts to samples. A context is a function's name or, in a context-sensitive
//! profile, the chain of calls that led to it. Samples hold the counts of lines, the targets of
//! calls, and the samples of the functions that were inlined.

mod binary;
mod builder;
mod encoding;
pub mod functions;
mod layout;
mod merge;
mod names;
mod outline;
mod overlap;
mod point;
mod profile;
mod read;
mod samples;
mod supplement;
mod text;
mod versions;
mod write;

pub use binary::{BinaryOptions, SectionTable};
pub use builder::{Instance, ProfileBuilder};
pub use encoding::Encoding;
pub use layout::ColdContexts;
pub use merge::{MergedSamples, SampleMerge};
pub use names::{Name, Names, loose_hash};
pub use outline::{Moves, Outline};
pub use overlap::{FunctionOverlap, Membership, Overlap};
pub use point::{Point, unpack_discriminator};
pub use profile::{Context, SampleProfile};
pub use samples::{Call, Location, Samples, at, side_by_side};
pub use supplement::Supplement;
pub use write::SampleWriter;
