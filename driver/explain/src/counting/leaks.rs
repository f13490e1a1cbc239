//! Finds the functions whose recorded counts may be off, because a call did not return to them.
//!
//! Most counts are recovered from a few counters, on the assumption that what enters a block also
//! leaves it. `longjmp`, `exit`, and an exception that passes a plain call all break that. So the
//! calls that ran and cannot return are followed up through their callers.

use crate::module::Module;
use pgokit_protocol::explain_data::{Call, Choice, Counts, Function, Returns};
use std::collections::HashMap;

/// A function that has counts.
#[derive(Clone, Copy)]
pub struct Counted<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub counts: &'a Counts,
}

/// A way to leave a function without returning.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Escape {
    Throw,
    LongJump,
    Exit,
}

/// A call that ran.
struct Made<'a> {
    caller: usize,
    call: &'a Call,
    /// For an `invoke`, whether its callee ever threw.
    has_thrown: Option<bool>,
}

/// What calls are looked up by.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Target {
    Named(Vec<u8>),
    AnyOfSignature(u32),
}

impl Counted<'_> {
    fn targets(&self) -> impl Iterator<Item = Target> {
        let name = self.module.profile_name(self.module.symbol_of(self.function));
        [Target::Named(name)].into_iter().chain(self.function.signature.map(Target::AnyOfSignature))
    }

    fn target_of(&self, call: &Call) -> Target {
        match call.callee {
            Some(symbol) => Target::Named(self.module.profile_name(self.module.text(symbol))),
            None => Target::AnyOfSignature(call.signature),
        }
    }
}

struct CallGraph<'a> {
    all: &'a [Counted<'a>],
    calls: Vec<Vec<Made<'a>>>,
    callers: HashMap<Target, Vec<(usize, usize)>>,
    callees: HashMap<Target, Vec<usize>>,
    escapes: Vec<Vec<Escape>>,
    leaks: Vec<bool>,
}

/// For each function, whether its counts may be off.
pub fn leaks(all: &[Counted]) -> Vec<bool> {
    let mut graph = CallGraph::of(all);
    for (index, counted) in all.iter().enumerate() {
        let mut blocks = counted.function.body.blocks.iter().zip(&counted.counts.blocks);
        let resumes = blocks.any(|(block, &count)| block.choice == Choice::Resume && count > 0);
        let escapes =
            Vec::from_iter(graph.calls[index].iter().filter_map(|made| graph.first_escape(made)));
        for escape in escapes.into_iter().chain(resumes.then_some(Escape::Throw)) {
            graph.spread(index, escape);
        }
    }
    graph.suspect_unexplained_throws();
    graph.leaks
}

impl<'a> CallGraph<'a> {
    fn of(all: &'a [Counted<'a>]) -> Self {
        let (calls, callers, callees) = Default::default();
        let mut graph = Self {
            all,
            calls,
            callers,
            callees,
            escapes: vec![Vec::new(); all.len()],
            leaks: Vec::new(),
        };
        for (caller, counted) in all.iter().enumerate() {
            let (mut calls, mut edges) = (Vec::new(), &counted.counts.edges[..]);
            for (block, &count) in counted.function.body.blocks.iter().zip(&counted.counts.blocks) {
                let own_edges = edges.split_off(..block.successors.len()).unwrap_or_default();
                for (index, step) in block.steps.iter().enumerate() {
                    let (Some(call), true) = (&step.call, count > 0) else { continue };
                    let has_thrown =
                        (index + 1 == block.steps.len()).then(|| own_edges.get(1) > Some(&0));
                    graph
                        .callers
                        .entry(counted.target_of(call))
                        .or_default()
                        .push((caller, calls.len()));
                    calls.push(Made { caller, call, has_thrown });
                }
            }
            counted
                .targets()
                .for_each(|target| graph.callees.entry(target).or_default().push(caller));
            // A coroutine and a caller of `setjmp` or `fork` also go on where nothing entered them.
            let returns_twice = calls.iter().any(|made| made.call.returns == Returns::Twice);
            graph.leaks.push(counted.function.is_coroutine || returns_twice);
            graph.calls.push(calls);
        }
        graph
    }

    /// How a call leaves its caller, if it goes to a library function that does not return.
    fn first_escape(&self, made: &Made) -> Option<Escape> {
        let counted = self.all[made.caller];
        if made.call.returns != Returns::Never
            || self.callees.contains_key(&counted.target_of(made.call))
        {
            return None;
        }
        let symbol = made.call.callee.map_or(&[][..], |symbol| counted.module.text(symbol));
        let has = |word: &str| memchr::memmem::find(symbol, word.as_bytes()).is_some();
        match made.has_thrown {
            _ if has("longjmp") => Some(Escape::LongJump),
            Some(true) => None,
            None if made.call.may_unwind && !has("exit") => Some(Escape::Throw),
            _ => Some(Escape::Exit),
        }
    }

    fn spread(&mut self, function: usize, escape: Escape) {
        let mut pending = vec![function];
        while let Some(callee) = pending.pop() {
            let is_caught = escape == Escape::LongJump
                && self.calls[callee].iter().any(|made| made.call.returns == Returns::Twice);
            if is_caught || self.escapes[callee].contains(&escape) {
                continue;
            }
            self.escapes[callee].push(escape);
            for target in self.all[callee].targets() {
                for &(caller, index) in self.callers.get(&target).into_iter().flatten() {
                    let Made { call, has_thrown, .. } = self.calls[caller][index];
                    // An `invoke` has an edge for exceptions, and so loses no count.
                    if escape != Escape::Throw || call.may_unwind && has_thrown.is_none() {
                        self.leaks[caller] |= call.returns != Returns::Never;
                        pending.push(caller);
                    }
                }
            }
        }
    }

    /// An exception that no known function threw came from within a library. It may have passed any
    /// of the plain calls below the `invoke` that caught it.
    fn suspect_unexplained_throws(&mut self) {
        let callees = |made: &Made| {
            self.callees
                .get(&self.all[made.caller].target_of(made.call))
                .map_or(&[][..], Vec::as_slice)
        };
        let caught = self.calls.iter().flatten().filter(|made| made.has_thrown == Some(true));
        let is_explained = |callees: &&[usize]| {
            callees.iter().any(|&it| self.escapes[it].contains(&Escape::Throw))
        };
        let mut pending =
            Vec::from_iter(caught.map(callees).filter(|it| !is_explained(it)).flatten().copied());
        let mut is_seen = vec![false; self.all.len()];
        while let Some(function) = pending.pop() {
            if !std::mem::replace(&mut is_seen[function], true) {
                for made in self.calls[function]
                    .iter()
                    .filter(|it| it.call.may_unwind && it.has_thrown.is_none())
                {
                    self.leaks[function] = true;
                    pending.extend(callees(made));
                }
            }
        }
    }
}
