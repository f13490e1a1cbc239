//! The options of LLVM's PGO passes that a call sets with `-mllvm` or `-Cllvm-args`. Our passes
//! honour them too.
//!
//! They are defined in LLVM's `PGOInstrumentation.cpp`, `InstrProfiling.cpp` and `InstrProf.cpp`.
//! Options of the optimizations that consume a profile are not listed, since those passes remain
//! LLVM's own. Nor are options that only say how counts are stored, such as
//! `-vp-counters-per-site`.

use pgokit_protocol::options::{InstrumentOptions, PlanOptions, UseOptions};
use pgokit_protocol::settings::{Counters, Settings};

#[derive(Clone, Copy)]
enum Meaning {
    Switch(fn(&mut LlvmOptions, bool)),
    Number(fn(&mut LlvmOptions, u64)),
    /// A feature that only LLVM's instrumentation pass has.
    StockInstrumentation,
    /// The same for its profile-use pass. Most of these are for debugging that pass.
    StockUse,
    StockBoth,
}

use Meaning::*;

#[rustfmt::skip]
const OPTIONS: &[(&str, Meaning)] = &[
    ("disable-vp", Switch(|it, on| it.plan.values = !on)),
    ("pgo-critical-edge-threshold", Number(|it, n| it.plan.max_critical_edges = n)),
    ("pgo-instr-select", Switch(|it, on| it.plan.selects = on)),
    ("pgo-memop-optimize-memcmp-bcmp", Switch(|it, on| it.plan.memory_comparisons = on)),
    ("static-func-full-module-prefix", Switch(|it, on| it.plan.whole_source_path = on)),
    ("static-func-strip-dirname-prefix", Number(|it, n| it.plan.stripped_folders = n)),

    ("enable-vtable-value-profiling", Switch(|it, on| it.instrument.vtables = on)),
    ("instrprof-atomic-counter-update-all", Switch(|it, on| it.atomic_counters = on)),
    ("pgo-function-size-threshold", Number(|it, n| it.instrument.min_instructions = n)),
    ("pgo-instr-memop", Switch(|it, on| it.instrument.sizes = on)),
    ("pgo-instrument-entry", Switch(|it, on| it.instrument.placement.count_entry = on)),
    ("pgo-instrument-loop-entries", Switch(|it, on| it.instrument.placement.count_loop_entries = on)),

    ("enable-vtable-profile-use", Switch(|it, on| it.profile_use.vtables = on)),
    ("icp-max-annotations", Number(|it, n| it.profile_use.max_call_targets = n)),
    ("icp-max-num-vtables", Number(|it, n| it.profile_use.max_vtables = n)),
    ("memop-max-annotations", Number(|it, n| it.profile_use.max_sizes = n)),
    ("pgo-fix-entry-count", Switch(|it, on| it.profile_use.fit_entry_count = on)),
    ("pgo-warn-missing-function", Switch(|it, on| it.profile_use.warn_of_missing = on)),

    ("debug-info-correlate", StockInstrumentation),
    ("instrument-cold-function-only-path", StockInstrumentation),
    ("pgo-block-coverage", StockInstrumentation),
    ("pgo-function-entry-coverage", StockInstrumentation),
    ("pgo-instrument-cold-function-only", StockInstrumentation),
    ("pgo-temporal-instrumentation", StockInstrumentation),
    ("profile-context-root", StockInstrumentation),
    ("profile-correlate", StockInstrumentation),
    ("sampled-instrumentation", StockInstrumentation),
    ("do-comdat-renaming", StockBoth),
    ("pgo-trace-func-hash", StockBoth),
    ("pgo-emit-branch-prob", StockUse),
    ("pgo-test-profile-file", StockUse),
    ("pgo-verify-bfi", StockUse),
    ("pgo-verify-hot-bfi", StockUse),
    ("pgo-view-counts", StockUse),
    ("pgo-view-raw-counts", StockUse),
];

#[derive(Debug, Default)]
pub struct LlvmOptions {
    plan: PlanOptions,
    instrument: InstrumentOptions,
    profile_use: UseOptions,
    atomic_counters: bool,
    /// The enabled options that only LLVM's passes implement.
    stock_only: Vec<&'static str>,
    /// The name of every option that is given.
    names: Vec<String>,
}

impl LlvmOptions {
    /// The last mention of an option wins.
    pub fn parse<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let (mut options, mut words) = (Self::default(), words.peekable());
        while let Some(word) = words.next() {
            let Some(word) = word.strip_prefix("--").or(word.strip_prefix('-')) else { continue };
            let (name, value) = word.split_once('=').map_or((word, None), |it| (it.0, Some(it.1)));
            options.names.push(name.to_owned());
            let Some(&(name, meaning)) = OPTIONS.iter().find(|row| row.0 == name) else { continue };
            let is_on = !["false", "0", "none"].contains(&&*value.unwrap_or("").to_lowercase());
            match meaning {
                Switch(set) => set(&mut options, is_on),
                // LLVM itself refuses a value that is not a number.
                Number(set) => {
                    let number = value.or(words.peek().copied()).and_then(|it| it.parse().ok());
                    number.into_iter().for_each(|number| set(&mut options, number));
                }
                StockInstrumentation | StockUse | StockBoth => {
                    options.stock_only.retain(|&other| other != name);
                    options.stock_only.extend(is_on.then_some(name));
                }
            }
        }
        options
    }

    /// Whether the call gives this option itself, with any value.
    pub fn mentions(&self, option: &str) -> bool {
        let name = option.trim_start_matches('-').split('=').next();
        self.names.iter().any(|own| Some(own.as_str()) == name)
    }

    /// An enabled option that our passes do not implement, and that matters under these settings.
    pub fn needing_stock_passes(&self, settings: &Settings) -> Option<&'static str> {
        let applies = |meaning| match meaning {
            StockInstrumentation => settings.instrumentation().is_some(),
            StockUse => matches!(settings, Settings::ProfileUse(_)),
            _ => true,
        };
        let row = OPTIONS.iter().find(|row| self.stock_only.contains(&row.0) && applies(row.1));
        row.map(|&(name, _)| name)
    }

    pub fn apply_to(&self, settings: &mut Settings) {
        if let Settings::ProfileUse(settings) = settings {
            (settings.plan, settings.options) = (self.plan, self.profile_use);
        }
        if let Some(settings) = settings.instrumentation_mut() {
            (settings.plan, settings.options) = (self.plan, self.instrument);
            // The option asks for exact counts, which per-thread counters already give.
            if self.atomic_counters && settings.counters == Counters::Shared {
                settings.counters = Counters::Atomic;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(line: &str) -> LlvmOptions {
        LlvmOptions::parse(line.split(' '))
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
        assert_eq!(read.plan, expected);
        assert_eq!(options("-disable-vp-other -disable-vp=0").plan, PlanOptions::default());
    }

    #[test]
    fn an_option_that_is_switched_off_needs_no_fallback() {
        let needed =
            |line| options(line).needing_stock_passes(&Settings::Instrument(<_>::default()));
        assert_eq!(needed("-profile-correlate=none -pgo-view-counts=text"), None);
        assert_eq!(needed("-profile-correlate=binary"), Some("profile-correlate"));
    }
}
