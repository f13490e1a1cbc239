//! Converts between the layouts of a sample profile: context-sensitive, nested and flat. These
//! follow `SampleContextTrimmer` and `ProfileConverter` in LLVM's `SampleProf.h`.

use super::profile::{Context, Functions, SampleProfile, add};
use super::samples::{
    COPIED_INTO_BASE, Call, Location, Losses, MAX_DEPTH, Samples, find, too_deep,
};
use pgokit_profdata::{Error, Result};
use std::collections::BTreeMap;

/// What becomes of the contexts whose total is below a threshold.
pub struct ColdContexts {
    pub threshold: u64,
    /// Merges the cold contexts that have this many innermost frames in common.
    pub merge_frames: Option<usize>,
    /// Drops those that are cold even after that.
    pub trim: bool,
}

/// A function in the tree of all contexts.
#[derive(Default)]
struct Node {
    samples: Option<Samples>,
    callees: BTreeMap<Call, Node>,
}

const SUBJECT: &str = "functions whose contexts were joined";

/// Each of these returns warnings.
impl SampleProfile {
    pub fn shrink_cold_contexts(&mut self, cold: &ColdContexts) -> Vec<Error> {
        let (mut joined, mut losses) = (Functions::default(), Losses::default());
        for (context, samples) in std::mem::take(&mut self.functions) {
            if samples.total >= cold.threshold {
                self.functions.insert(context, samples);
            } else if let Some(frames) = cold.merge_frames {
                let last = Context(context.0[context.0.len().saturating_sub(frames)..].into());
                add(&mut joined, last, Samples { attributes: 0, ..samples }, &mut losses);
            }
        }
        for (context, samples) in joined {
            let is_cold = samples.total < cold.threshold && !self.functions.contains_key(&context);
            if !(cold.trim && is_cold) {
                add(&mut self.functions, context, samples, &mut losses);
            }
        }
        losses.warnings(SUBJECT)
    }

    /// Leaves one entry for each function, with neither contexts nor inlined functions.
    pub fn flatten(&mut self) -> Vec<Error> {
        let mut losses = Losses::default();
        if std::mem::take(&mut self.kind.context_sensitive) {
            self.functions = self.without_contexts(&mut losses);
            return losses.warnings(SUBJECT);
        }
        for (context, samples) in std::mem::take(&mut self.functions) {
            flatten_into(&mut self.functions, context, samples, &mut losses);
        }
        self.functions.values_mut().for_each(|samples| samples.head = samples.entry_estimate());
        losses.warnings(SUBJECT)
    }

    /// Turns each context into an inlined callee of its caller. With `copy_into_base`, its samples
    /// are also added to the function's base profile, the one without a context.
    pub fn nest(&mut self, copy_into_base: bool) -> Result<Vec<Error>> {
        let mut root = Node::default();
        for (context, samples) in std::mem::take(&mut self.functions) {
            if context.0.len() + depth(&samples) > MAX_DEPTH {
                return Err(too_deep());
            }
            let (mut node, mut location) = (&mut root, Location::default());
            for frame in &context.0 {
                node = node.callees.entry(Call { location, target: frame.name }).or_default();
                location = frame.location;
            }
            node.samples = Some(samples);
        }
        let mut losses = Losses::default();
        inline_callees(root, copy_into_base, &mut self.functions, &mut losses);
        self.kind.context_sensitive = false;
        Ok(losses.warnings(SUBJECT))
    }
}

/// How deeply functions are inlined into this one.
fn depth(samples: &Samples) -> usize {
    samples.inlined.iter().map(|(_, callee)| 1 + depth(callee)).max().unwrap_or(0)
}

/// Adds a function to `flat` with each inlined callee replaced by a call, and then adds those
/// callees in the same way.
fn flatten_into(flat: &mut Functions, context: Context, mut samples: Samples, losses: &mut Losses) {
    let inlined = std::mem::take(&mut samples.inlined);
    for (call, callee) in &inlined {
        let entries = callee.entry_estimate();
        samples.lines.push((call.location, entries));
        samples.calls.push((*call, entries));
        samples.total = samples.total.saturating_sub(callee.total).saturating_add(entries);
    }
    samples.normalize(losses);
    // As in LLVM, all instances of a function are added up, under the checksum of the first.
    samples.checksum = flat.get(&context).map_or(samples.checksum, |first| first.checksum);
    add(flat, context, samples, losses);
    for (call, callee) in inlined {
        flatten_into(flat, Context::of(call.target), callee, losses);
    }
}

/// Returns the node's samples with its callees inlined. Callees of a node without samples have no
/// caller to go into, and go to `outermost`.
fn inline_callees(
    mut node: Node,
    copy_into_base: bool,
    outermost: &mut Functions,
    losses: &mut Losses,
) -> Option<Samples> {
    for (call, callee) in node.callees {
        let Some(mut callee) = inline_callees(callee, copy_into_base, outermost, losses) else {
            continue;
        };
        let Some(caller) = &mut node.samples else {
            add(outermost, Context::of(call.target), callee, losses);
            continue;
        };
        if copy_into_base {
            add(outermost, Context::of(call.target), callee.clone(), losses);
            callee.attributes |= COPIED_INTO_BASE;
        }
        losses.add(&mut caller.total, callee.total);
        caller.total = caller.total.saturating_sub(remove_call(caller, call));
        caller.inlined.push((call, callee));
    }
    node.samples.as_mut()?.normalize(losses);
    node.samples
}

/// Takes a call's count off its line, and returns how much that was.
fn remove_call(caller: &mut Samples, call: Call) -> u64 {
    let Some(line) = find(&caller.lines, &call.location) else { return 0 };
    let calls = find(&caller.calls, &call).map_or(0, |place| caller.calls.remove(place).1);
    let removed = calls.min(caller.lines[line].1);
    caller.lines[line].1 -= removed;
    if caller.lines[line].1 == 0 {
        caller.lines.remove(line);
        caller.calls.retain(|(other, _)| other.location != call.location);
    }
    removed
}
