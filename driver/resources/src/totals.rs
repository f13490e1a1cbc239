//! Adds the resource use of each function's callees to its own, visiting the strongly connected
//! components (SCCs) of the call graph bottom-up.

use crate::components::components;
use crate::flags::Flags;
use crate::graph::{Call, Callee, Function, Registers, Unit};

/// The maximum number of indirect calls in one call chain. A longer chain could only repeat itself.
const INDIRECT_DEPTH: usize = 2;

/// The stack use of a call path that starts at some function, and the first call on that path.
#[derive(Clone, Copy, Default)]
struct CallPath {
    bytes: u64,
    next: Option<Step>,
}

#[derive(Clone, Copy)]
struct Step {
    function: usize,
    /// The table in [`Stacks::paths`] that holds the rest of the path.
    table: usize,
}

/// The deepest call path from each function, in three tables for each allowed number of indirect
/// calls. Recursion has no deepest path, so only paths that go around no cycle twice are
/// considered, which gives a lower bound.
pub struct Stacks {
    paths: Vec<Vec<CallPath>>,
}

/// The table of paths whose first call leaves the function's SCC.
const LEAVES_SCC: usize = 0;
/// The table of paths that may also call functions of the SCC that are earlier in post-order.
const ACYCLIC: usize = 1;
/// The table of paths that may also start with a back edge, after which they leave the SCC.
const WITH_BACK_EDGE: usize = 2;

impl Stacks {
    pub fn of(functions: &[Function]) -> Self {
        let callees = functions.iter().map(|function| function.direct_callees().collect());
        let components = components(&Vec::from_iter(callees));
        let mut stacks = Self { paths: Vec::new() };
        let has_indirect = functions.iter().flat_map(|it| &it.calls).any(Call::is_indirect);
        let mut indirect_target = None;
        for _ in 0..=if has_indirect { INDIRECT_DEPTH } else { 0 } {
            stacks.add_tables(functions, &components, indirect_target);
            let taken =
                (0..functions.len()).rev().filter(|&index| functions[index].is_address_taken);
            indirect_target = taken
                .max_by_key(|&index| stacks.total(index))
                .map(|function| Step { function, table: stacks.paths.len() - 1 });
        }
        stacks
    }

    fn add_tables(
        &mut self,
        functions: &[Function],
        components: &[Vec<usize>],
        indirect_target: Option<Step>,
    ) {
        let first = self.paths.len();
        self.paths.resize(first + 3, vec![CallPath::default(); functions.len()]);
        // The position of each function in the current SCC, or `None` if it is in another.
        let mut positions = vec![None; functions.len()];
        for members in components {
            members
                .iter()
                .enumerate()
                .for_each(|(position, &member)| positions[member] = Some(position));
            for table in [LEAVES_SCC, ACYCLIC, WITH_BACK_EDGE] {
                for (own_position, &member) in members.iter().enumerate() {
                    let step = |callee: &Callee| match *callee {
                        Callee::Function(function) => match positions[function] {
                            None => Some(WITH_BACK_EDGE),
                            Some(position) if position < own_position && table >= ACYCLIC => {
                                Some(ACYCLIC)
                            }
                            Some(position) => (position > own_position && table == WITH_BACK_EDGE)
                                .then_some(LEAVES_SCC),
                        }
                        .map(|table| Step { function, table: first + table }),
                        Callee::Indirect => indirect_target,
                        Callee::Named(_) => None,
                    };
                    let paths = functions[member].calls.iter().filter_map(|call| {
                        let step = step(&call.callee)?;
                        let callee_bytes = self.paths[step.table][step.function].bytes;
                        Some(CallPath {
                            bytes: call.depth.saturating_add(callee_bytes),
                            next: Some(step),
                        })
                    });
                    let own = CallPath { bytes: functions[member].stack, next: None };
                    self.paths[first + table][member] =
                        paths.fold(
                            own,
                            |deepest, path| if path.bytes > deepest.bytes { path } else { deepest },
                        );
                }
            }
            members.iter().for_each(|&member| positions[member] = None);
        }
    }

    pub fn total(&self, function: usize) -> u64 {
        self.paths[self.paths.len() - 1][function].bytes
    }

    /// The functions on the deepest call path from `function`, starting with itself.
    pub fn chain(&self, function: usize) -> impl Iterator<Item = usize> {
        let first = Step { function, table: self.paths.len() - 1 };
        std::iter::successors(Some(first), |step| self.paths[step.table][step.function].next)
            .map(|step| step.function)
    }
}

/// For each function, over itself and its transitive callees: the flags, the maximum register
/// counts, and the name of one callee that is not in the input.
pub fn propagate(unit: &Unit) -> Vec<(Flags, Registers, Option<&str>)> {
    // An extra node, which calls every address-taken function, is the target of indirect calls.
    let (functions, indirect_node) = (&unit.functions, unit.functions.len());
    let callees = |function: &Function| {
        let is_indirect = function.calls.iter().any(Call::is_indirect);
        function.direct_callees().chain(is_indirect.then_some(indirect_node)).collect()
    };
    let mut successors: Vec<Vec<usize>> = functions.iter().map(callees).collect();
    successors
        .push((0..indirect_node).filter(|&index| functions[index].is_address_taken).collect());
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
        let called = members.iter().flat_map(|&member| &successors[member]);
        for (more_flags, more_registers, name) in own.chain(called.map(|&callee| totals[callee])) {
            flags |= more_flags;
            registers = std::array::from_fn(|kind| registers[kind].max(more_registers[kind]));
            unknown = unknown.or(name);
        }
        members.iter().for_each(|&member| totals[member] = (flags, registers, unknown));
    }
    totals
}
