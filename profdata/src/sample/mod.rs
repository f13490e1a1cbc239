//! Sample profiles, as AutoFDO has them: how often a profiler saw each source line run.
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

pub(crate) use binary::{BinaryOptions, SectionTable};
pub(crate) use encoding::Encoding;
pub(crate) use layout::ColdContexts;
pub(crate) use merge::{MergedSamples, SampleMerge};
pub(crate) use names::{Name, Names};
pub(crate) use overlap::{FunctionOverlap, Membership, Overlap};
pub(crate) use profile::{Context, SampleProfile};
pub(crate) use samples::{Call, Location, Samples, at};
pub(crate) use supplement::Supplement;
pub(crate) use write::SampleWriter;
