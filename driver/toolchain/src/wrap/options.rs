//! Reads the options that a call gives to LLVM's PGO passes, so that ours follow them too.
//!
//! Options for the passes that consume a profile need nothing from us, since those are LLVM's own.
//! Nor do those that only say how counts are stored, such as `-vp-counters-per-site`.

use pgokit_protocol::options::{InstrumentOptions, PlanOptions, UseOptions};
use pgokit_protocol::settings::{Counters, InstrumentSettings, Settings};

/// Kinds of instrumentation that only LLVM's pass has.
const ONLY_THEIRS_IN_COUNTING: &[&str] = &[
    "debug-info-correlate",
    "do-comdat-renaming",
    "instrument-cold-function-only-path",
    "pgo-block-coverage",
    "pgo-function-entry-coverage",
    "pgo-instrument-cold-function-only",
    "pgo-temporal-instrumentation",
    "pgo-trace-func-hash",
    "profile-context-root",
    "profile-correlate",
    "sampled-instrumentation",
];

/// Mostly ways to look inside LLVM's pass.
const ONLY_THEIRS_IN_USE: &[&str] = &[
    "do-comdat-renaming",
    "pgo-emit-branch-prob",
    "pgo-test-profile-file",
    "pgo-trace-func-hash",
    "pgo-verify-bfi",
    "pgo-verify-hot-bfi",
    "pgo-view-counts",
    "pgo-view-raw-counts",
];

/// The words after `-mllvm`, or within `-Cllvm-args`.
#[derive(Debug, Default)]
pub struct LlvmOptions(pub Vec<String>);

impl LlvmOptions {
    /// What follows the last mention of an option: the text after `=`, or else the next word.
    fn find(&self, name: &str) -> Option<(Option<&str>, Option<&String>)> {
        self.0.iter().enumerate().rev().find_map(|(index, word)| {
            match word.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)? {
                "" => Some((None, self.0.get(index + 1))),
                rest => Some((Some(rest.strip_prefix('=')?), None)),
            }
        })
    }

    fn switch(&self, name: &str) -> Option<bool> {
        let (value, _) = self.find(name)?;
        Some(
            !["false", "0", "none"]
                .iter()
                .any(|off| value.is_some_and(|value| value.eq_ignore_ascii_case(off))),
        )
    }

    /// LLVM itself refuses a value that is no number.
    fn number(&self, name: &str) -> Option<u64> {
        let (value, next) = self.find(name)?;
        value.or(next.map(String::as_str))?.parse().ok()
    }

    /// An option that our pass for these settings cannot follow.
    pub fn only_theirs(&self, settings: &Settings) -> Option<String> {
        let names = match settings {
            Settings::Instrument(_) => ONLY_THEIRS_IN_COUNTING.to_vec(),
            Settings::ProfileUse(with) if with.second_round.is_some() => {
                [ONLY_THEIRS_IN_COUNTING, ONLY_THEIRS_IN_USE].concat()
            }
            Settings::ProfileUse(_) => ONLY_THEIRS_IN_USE.to_vec(),
        };
        names.iter().find(|name| self.switch(name) == Some(true)).map(|name| format!("-{name}"))
    }

    pub fn apply_to(&self, settings: &mut Settings) {
        match settings {
            Settings::Instrument(settings) => self.apply_to_counting(settings),
            Settings::ProfileUse(settings) => {
                (settings.plan, settings.options) = (self.for_plans(), self.for_use());
                settings.second_round.iter_mut().for_each(|second| self.apply_to_counting(second));
            }
        }
    }

    fn apply_to_counting(&self, settings: &mut InstrumentSettings) {
        (settings.plan, settings.options) = (self.for_plans(), self.for_counting());
        // What atomic updates are asked for is exact counts, and those for each thread are.
        let must_be_exact = self.switch("instrprof-atomic-counter-update-all") == Some(true);
        if must_be_exact && settings.counters == Counters::Shared {
            settings.counters = Counters::Atomic;
        }
    }

    fn for_plans(&self) -> PlanOptions {
        let usual = PlanOptions::default();
        PlanOptions {
            selects: self.switch("pgo-instr-select").unwrap_or(usual.selects),
            memory_comparisons: self
                .switch("pgo-memop-optimize-memcmp-bcmp")
                .unwrap_or(usual.memory_comparisons),
            values: self.switch("disable-vp").map_or(usual.values, |is_disabled| !is_disabled),
            most_critical_edges: self
                .number("pgo-critical-edge-threshold")
                .unwrap_or(usual.most_critical_edges),
            whole_source_path: self
                .switch("static-func-full-module-prefix")
                .unwrap_or(usual.whole_source_path),
            stripped_folders: self
                .number("static-func-strip-dirname-prefix")
                .unwrap_or(usual.stripped_folders),
        }
    }

    fn for_counting(&self) -> InstrumentOptions {
        let usual = InstrumentOptions::default();
        let mut placement = usual.placement;
        placement.count_entry |= self.switch("pgo-instrument-entry") == Some(true);
        placement.count_loop_entries |= self.switch("pgo-instrument-loop-entries") == Some(true);
        InstrumentOptions {
            placement,
            sizes: self.switch("pgo-instr-memop").unwrap_or(usual.sizes),
            vtables: self.switch("enable-vtable-value-profiling").unwrap_or(usual.vtables),
            least_instructions: self
                .number("pgo-function-size-threshold")
                .unwrap_or(usual.least_instructions),
        }
    }

    fn for_use(&self) -> UseOptions {
        let usual = UseOptions::default();
        UseOptions {
            most_call_targets: self
                .number("icp-max-annotations")
                .unwrap_or(usual.most_call_targets),
            most_sizes: self.number("memop-max-annotations").unwrap_or(usual.most_sizes),
            most_vtables: self.number("icp-max-num-vtables").unwrap_or(usual.most_vtables),
            vtables: self.switch("enable-vtable-profile-use").unwrap_or(usual.vtables),
            fit_entry_count: self.switch("pgo-fix-entry-count").unwrap_or(usual.fit_entry_count),
            warn_of_missing: self
                .switch("pgo-warn-missing-function")
                .unwrap_or(usual.warn_of_missing),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(line: &str) -> LlvmOptions {
        LlvmOptions(line.split(' ').map(String::from).collect())
    }

    #[test]
    fn every_spelling_is_read_and_the_last_wins() {
        let read = options(
            "--disable-vp -pgo-instr-select -pgo-instr-select=FALSE -static-func-strip-dirname-prefix 2",
        );
        let expected = PlanOptions {
            values: false,
            selects: false,
            stripped_folders: 2,
            ..Default::default()
        };
        assert_eq!(read.for_plans(), expected);
        assert_eq!(options("-disable-vp-other -disable-vp=0").for_plans(), PlanOptions::default());
    }

    #[test]
    fn an_option_that_is_switched_off_needs_no_fallback() {
        let counting = Settings::Instrument(InstrumentSettings::default());
        assert_eq!(
            options("-profile-correlate=none -pgo-view-counts=text").only_theirs(&counting),
            None
        );
        assert_eq!(
            options("-profile-correlate=binary").only_theirs(&counting).unwrap(),
            "-profile-correlate"
        );
    }
}
