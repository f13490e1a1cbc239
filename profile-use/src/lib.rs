//! The profile-use pass, which turns a profile's counts into `branch_weights`, entry counts and
//! value profile metadata. For unchanged code it must agree with `PGOUseFunc` in LLVM's
//! `PGOInstrumentation.cpp`. For edited code it does stale profile matching.

#![forbid(unsafe_code)]

mod annotate;
mod codegen_units;
mod estimate;
mod export;
mod function_profile;
mod identity;
mod instruction_mix;
mod pass;
mod priors;
mod reader;
mod remapping;
mod report;
mod resolve;
mod samples;
mod stale;
mod summary;
mod trained;
mod untrained;
mod weights;

pub use annotate::metadata_for_sizes;
pub use instruction_mix::is_faster_with_avx2;
pub use pass::ProfileUse;
pub use weights::{set_entry_count, set_weights};
