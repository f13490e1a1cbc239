//! The LLVM options of the safeguards against slowdowns. Each turns off a use of the profile that can
//! lose much and gains little.

pub const GENERAL: &[&str] = &[
    // With a mean trip count below 16, the vectorizer would allow no scalar epilogue.
    "-loop-vectorize-with-block-frequency=false",
    // A test for the hottest case, ahead of the jump table, can double the time of every other case.
    "-switch-peel-threshold=101",
];

/// The tuning `cold-for-size` leaves these out.
pub const FOR_COLD_CODE: &[&str] = &[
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
