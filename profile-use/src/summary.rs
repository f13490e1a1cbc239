//! The module's `ProfileSummary`, from which later passes learn what is hot and what is cold.

use pgokit_counter_plan::PgoVariant;
use pgokit_llvm::Metadata;
use pgokit_profdata::Summary;

/// The key of the module flag that holds it.
pub fn flag(variant: PgoVariant) -> &'static str {
    match variant {
        PgoVariant::Regular => "ProfileSummary",
        PgoVariant::ContextSensitive => "CSProfileSummary",
    }
}

/// LLVM reads these fields by position.
pub fn metadata(summary: &Summary, variant: PgoVariant) -> Metadata {
    let format = if variant == PgoVariant::ContextSensitive { "CSInstrProf" } else { "InstrProf" };
    let number = |name, value| Metadata::tagged(name, [Metadata::I64(value)]);
    let cutoffs = summary.cutoffs.iter().map(|cutoff| {
        Metadata::Tuple(vec![
            Metadata::I32(cutoff.cutoff),
            Metadata::I64(cutoff.min_count),
            Metadata::I32(u32::try_from(cutoff.num_counts).unwrap_or(u32::MAX)),
        ])
    });
    Metadata::Tuple(vec![
        Metadata::tagged("ProfileFormat", [Metadata::text(format)]),
        number("TotalCount", summary.total_count),
        number("MaxCount", summary.max_count),
        number("MaxInternalCount", summary.max_internal_count),
        number("MaxFunctionCount", summary.max_function_count),
        number("NumCounts", summary.num_counts),
        number("NumFunctions", summary.num_functions),
        number("IsPartialProfile", 0),
        Metadata::tagged("PartialProfileRatio", [Metadata::Double(0.0)]),
        Metadata::tagged("DetailedSummary", [Metadata::Tuple(cutoffs.collect())]),
    ])
}
