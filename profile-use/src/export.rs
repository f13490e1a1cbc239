//! Turns a module's resolved profile back into records, under the module's own names and hashes.

use crate::resolve::{Resolution, Resolved};
use pgokit_counter_plan::Plan;
use pgokit_profdata::{Site, ValueKind};
use pgokit_protocol::applied::{Export, ExportedRecord};

/// A function without a profile gets no record, since LLVM would take one of zeros to mean cold.
pub fn of(plans: &[Plan], resolved: &Resolved, is_partial: bool) -> Export {
    let records = plans.iter().zip(&resolved.resolutions).filter_map(|(plan, resolution)| {
        let (counters, values) = match resolution {
            Resolution::Ran(profile) => (profile.counters(plan), Some(&profile.values)),
            Resolution::Marked(record) => (record.counters.clone(), None),
            Resolution::NeverRan if !is_partial => (vec![0; plan.counter_count()], None),
            Resolution::NeverRan | Resolution::Unknown => return None,
        };
        let sites = ValueKind::ALL.iter().map(|&kind| {
            let seen: &[Site] = values.map_or(&[], |values| &values[kind]);
            let own = match kind {
                ValueKind::VTable if !seen.is_empty() => plan.sites.find_vtables().len(),
                _ => plan.sites.values[kind].len(),
            };
            // LLVM warns of a record that has another number of sites than its function.
            if seen.len() != own {
                return vec![Vec::new(); own];
            }
            seen.iter().map(|site| site.iter().map(|it| (it.value, it.count)).collect()).collect()
        });
        let (name, cfg_hash) = (plan.name.clone(), plan.cfg_hash);
        Some(ExportedRecord { name, cfg_hash, counters, sites: sites.collect() })
    });
    let mut renamed = Vec::from_iter(resolved.renamed.iter().map(|(&old, &new)| (old, new)));
    renamed.sort_unstable();
    Export { records: records.collect(), renamed }
}
