//! Adds each function's use to that of all it calls, component by component, callees first.

use crate::components::components;
use crate::flags::Flags;
use crate::graph::{Callee, Function, Registers, Unit};

/// How many indirect calls deep a chain is followed. Beyond that it could only go round.
const INDIRECT_DEPTH: usize = 2;

/// The most stack of some way down from a function, and that way's first step.
#[derive(Clone, Copy, Default)]
struct Way {
    bytes: u64,
    next: Option<Step>,
}

#[derive(Clone, Copy)]
struct Step {
    function: usize,
    /// Which of the callee's ways goes on, as an index into [`Stacks::ways`].
    table: usize,
}

/// Three tables for each depth of indirect calls. A cycle has no worst way, so a function's is the
/// worst of those that go round no cycle twice: a lower bound.
pub struct Stacks {
    ways: Vec<Vec<Way>>,
}

/// Leaves the component at once; follows it as the search did; or also takes one call back into it.
const LEAVING: usize = 0;
const ALONG: usize = 1;
const WORST: usize = 2;

fn direct_callees(function: &Function) -> impl Iterator<Item = usize> {
    function.calls.iter().filter_map(|call| {
        if let Callee::Function(index) = call.callee { Some(index) } else { None }
    })
}

impl Stacks {
    pub fn of(functions: &[Function]) -> Self {
        let components = components(&Vec::from_iter(
            functions.iter().map(|function| direct_callees(function).collect()),
        ));
        let mut stacks = Self { ways: Vec::new() };
        let has_indirect = functions
            .iter()
            .flat_map(|function| &function.calls)
            .any(|call| call.callee == Callee::Indirect);
        let mut through_pointer = None;
        for _ in 0..=if has_indirect { INDIRECT_DEPTH } else { 0 } {
            stacks.add_tables(functions, &components, through_pointer);
            let taken =
                (0..functions.len()).rev().filter(|&index| functions[index].is_address_taken);
            through_pointer = taken
                .max_by_key(|&index| stacks.total(index))
                .map(|function| Step { function, table: stacks.ways.len() - 1 });
        }
        stacks
    }

    fn add_tables(
        &mut self,
        functions: &[Function],
        components: &[Vec<usize>],
        through_pointer: Option<Step>,
    ) {
        let first = self.ways.len();
        self.ways.resize(first + 3, vec![Way::default(); functions.len()]);
        // The place of each function within its component, while that is worked on.
        let mut places = vec![None; functions.len()];
        for members in components {
            members.iter().enumerate().for_each(|(place, &member)| places[member] = Some(place));
            for table in [LEAVING, ALONG, WORST] {
                for (own_place, &member) in members.iter().enumerate() {
                    let step = |callee: &Callee| match *callee {
                        Callee::Function(function) => match places[function] {
                            None => Some(WORST),
                            Some(place) if place < own_place && table >= ALONG => Some(ALONG),
                            Some(place) => (place > own_place && table == WORST).then_some(LEAVING),
                        }
                        .map(|table| Step { function, table: first + table }),
                        Callee::Indirect => through_pointer,
                        Callee::Named(_) => None,
                    };
                    let ways = functions[member].calls.iter().filter_map(|call| {
                        let step = step(&call.callee)?;
                        Some(Way {
                            bytes: call
                                .below
                                .saturating_add(self.ways[step.table][step.function].bytes),
                            next: Some(step),
                        })
                    });
                    let own = Way { bytes: functions[member].stack, next: None };
                    self.ways[first + table][member] = ways
                        .fold(own, |worst, way| if way.bytes > worst.bytes { way } else { worst });
                }
            }
            members.iter().for_each(|&member| places[member] = None);
        }
    }

    pub fn total(&self, function: usize) -> u64 {
        self.ways[self.ways.len() - 1][function].bytes
    }

    /// The function and its callees on the worst way.
    pub fn chain(&self, function: usize) -> impl Iterator<Item = usize> {
        let first = Step { function, table: self.ways.len() - 1 };
        std::iter::successors(Some(first), |step| self.ways[step.table][step.function].next)
            .map(|step| step.function)
    }
}

/// For each function: the flags, the most registers, and one callee that is not in the input.
pub fn spread(unit: &Unit) -> Vec<(Flags, Registers, Option<&str>)> {
    let (functions, any_taken) = (&unit.functions, unit.functions.len());
    let callees = |function: &Function| {
        let is_indirect = function.calls.iter().any(|call| call.callee == Callee::Indirect);
        direct_callees(function).chain(is_indirect.then_some(any_taken)).collect()
    };
    let mut successors: Vec<Vec<usize>> = functions.iter().map(callees).collect();
    successors.push((0..any_taken).filter(|&index| functions[index].is_address_taken).collect());
    let mut totals = vec![(Flags::default(), Registers::default(), None); successors.len()];
    for members in components(&successors) {
        let (mut flags, mut registers, mut unknown) =
            (Flags::default(), Registers::default(), None);
        flags.recursion = members.len() > 1 || successors[members[0]].contains(&members[0]);
        let own = members.iter().filter_map(|&member| functions.get(member)).map(|function| {
            let unknown = function.calls.iter().find_map(|call| {
                if let Callee::Named(name) = &call.callee { Some(&**name) } else { None }
            });
            (function.flags, function.registers, unknown)
        });
        for (more_flags, more_registers, name) in own.chain(
            members.iter().flat_map(|&member| &successors[member]).map(|&callee| totals[callee]),
        ) {
            flags |= more_flags;
            registers = std::array::from_fn(|kind| registers[kind].max(more_registers[kind]));
            unknown = unknown.or(name);
        }
        members.iter().for_each(|&member| totals[member] = (flags, registers, unknown));
    }
    totals
}
