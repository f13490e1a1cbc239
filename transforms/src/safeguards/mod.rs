//! Keeps a profile from making code slower than it is without one.
//!
//! LLVM takes a profile for the whole truth: what training never ran is optimized for size, and a
//! loop is compiled for its mean trip count. That is many times slower on any other input, and often
//! on the training input too. The safeguards have three parts:
//!
//! - the LLVM options here, which turn off the heuristics that can lose much and gain little;
//! - the pass in `loops`, which corrects the weights around loops just before they are vectorized;
//! - the profile-use pass, which marks no function `cold`, and keeps selects from becoming branches.
//!
//! They are not a row of the table, because every recipe has them but the empty one, which must give
//! the same code as LLVM's own PGO.

#[cfg(feature = "passes")]
mod loops;

#[cfg(feature = "passes")]
pub use loops::register;

pub(crate) const OPTIONS: &[&str] = &[
    // With a mean trip count below 16, the vectorizer would allow no scalar epilogue.
    "-loop-vectorize-with-block-frequency=false",
    // A test for the hottest case, ahead of the jump table, can double the time of every other case.
    "-switch-peel-threshold=101",
];

/// The tuning `cold-for-size` leaves these out.
pub(crate) const OPTIONS_FOR_COLD_CODE: &[&str] = &[
    // Profile-guided size optimization, which treats cold blocks as if they had `-Os`.
    "-pgso=false",
    // Only what never ran is cold. A cold call site gets none of the inliner's bonuses.
    "-profile-summary-cold-count=0",
    // These two are 45 by default. The inliner takes the lower of each and its usual threshold.
    "-inline-cold-callsite-threshold=325",
    "-inlinecold-threshold=325",
    // LoopSink would move loop-invariant code into the loop's cold blocks.
    "-max-uses-for-sinking=0",
    "-disable-hoisting-to-hotter-blocks=none",
];
