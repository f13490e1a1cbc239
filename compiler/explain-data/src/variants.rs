//! Finds the variants of a Rust enum that lead to each side of a branch.
//!
//! IR has no types for that, so the value that is tested is traced back to a variable of the debug
//! information, through loads and offsets. The branch is on an enum if the value is the tag of one.

use crate::body::is_rust;
use crate::tables::Tables;
use pgokit_llvm::{
    Block, DebugLocation, DebugType, Function, Instruction, Kind, Operation, TypeTag, Value,
};
use pgokit_protocol::explain_data::{Choice, Operand};
use std::collections::HashMap;

/// How many instructions, and how many levels of a type, are followed.
const MAX_DEPTH: usize = 8;

/// An offset in bytes within a value of a type.
type Place<'ir> = (DebugType<'ir>, u64);

/// The index of a successor, and the value that leads to it.
type Case = (usize, i64);

#[derive(Default)]
pub struct Variables<'ir> {
    /// The type of the variable at each address.
    addresses: HashMap<Value<'ir>, DebugType<'ir>>,
    /// The type of the variable that each value is.
    values: HashMap<Value<'ir>, DebugType<'ir>>,
    /// The location of one variable of each function that was inlined here.
    pub inlined: Vec<DebugLocation<'ir>>,
}

/// The name of each variant, with the value that a `match` sees for it.
#[derive(PartialEq)]
struct Enum {
    variants: Vec<(Vec<u8>, i64)>,
    /// Whether the tag is a niche in the data of one variant. A `match` then computes the index of
    /// the variant from it.
    has_niche: bool,
    tag_bytes: u64,
}

impl<'ir> Variables<'ir> {
    pub fn of(function: Function<'ir>) -> Self {
        let mut variables = Self::default();
        if !is_rust(function) {
            return variables;
        }
        let mut calls = std::collections::HashSet::new();
        for record in function.instructions().flat_map(Instruction::debug_records) {
            if record.location.inlined_at().is_some_and(|call| calls.insert(call)) {
                variables.inlined.push(record.location);
            }
            let Some((value, of_type)) = record.variable else { continue };
            let known =
                if record.is_declare { &mut variables.addresses } else { &mut variables.values };
            known.entry(value).or_insert(of_type);
        }
        variables
    }

    /// Replaces `choice` if the block branches on an enum.
    pub fn name_variants(&self, block: Block<'ir>, choice: &mut Choice, tables: &mut Tables) {
        let Some((found, cases, other_slot)) = self.tested_enum(block, choice) else { return };
        let mut names = vec![Vec::new(); block.successors().len()];
        for (name, value) in &found.variants {
            let case = cases.iter().find(|(_, case)| found.is_same_tag(*case, *value));
            names[case.map_or(other_slot, |&(slot, _)| slot)].push(tables.text(name.clone()));
        }
        let values =
            if let Choice::Cases { values, .. } = choice { values.clone() } else { Vec::new() };
        *choice = Choice::Variants { names, values };
    }

    /// The enum, the successors that have a value of their own, and the one for all other values.
    fn tested_enum(&self, block: Block<'ir>, choice: &Choice) -> Option<(Enum, Vec<Case>, usize)> {
        if self.addresses.is_empty() && self.values.is_empty() {
            return None;
        }
        let condition = block.terminator().condition()?;
        let (tested, cases, other_slot) = match choice {
            Choice::Cases { values, .. } => {
                let cases = (1..).zip(values).map(|(slot, value)| Some((slot, (*value)?)));
                (condition, cases.collect::<Option<_>>()?, 0)
            }
            Choice::Tests { tests, .. } => match &tests[..] {
                [test] => match test.comparison {
                    None => (condition, vec![(0, 1)], 1),
                    Some((relation, Operand::Number(value)))
                        if relation.less == relation.greater =>
                    {
                        let slot = usize::from(!relation.equal);
                        (condition.as_instruction()?.operand(0)?, vec![(slot, value)], 1 - slot)
                    }
                    Some(_) => return None,
                },
                _ => return None,
            },
            _ => return None,
        };
        let (tag, has_niche) = tag_of(tested)?;
        let mut enums = Vec::new();
        for (of_type, offset) in self.places_of(tag, MAX_DEPTH) {
            visit_at(of_type, offset, MAX_DEPTH, &mut |part, offset| {
                enums.extend(Enum::with_tag_at(part, offset))
            });
        }
        enums.retain(|it: &Enum| {
            let is_variant = |&(_, case): &Case| {
                it.variants.iter().any(|(_, value)| it.is_same_tag(case, *value))
            };
            it.has_niche == has_niche && cases.iter().all(is_variant)
        });
        // Nested enums may share a niche, and then the tag does not tell which of them is meant.
        enums.dedup();
        let [found] = enums.try_into().ok()?;
        Some((found, cases, other_slot))
    }

    /// Where the value lies within variables.
    fn places_of(&self, value: Value<'ir>, depth: usize) -> Vec<Place<'ir>> {
        let Some(depth) = depth.checked_sub(1) else { return Vec::new() };
        let mut places = Vec::from_iter(self.values.get(&value).map(|&it| (it, 0)));
        if let Some(instruction) = value.as_instruction() {
            match (instruction.operation(), instruction.operand(0)) {
                (Operation::Load, Some(address)) => places.extend(self.places_at(address, depth)),
                (Operation::FirstField, Some(whole)) => places.extend(self.places_of(whole, depth)),
                _ => {
                    let callee = instruction.called_function().and_then(Function::subprogram);
                    places.extend(callee.and_then(|it| it.return_type()).map(|it| (it, 0)));
                }
            }
        }
        if places.is_empty() && !value.is_constant() {
            // rustc spills a variable to the stack for the debugger.
            let stores = value.users().filter(|it| it.operation() == Operation::Store);
            let spills = stores.filter(|store| store.operand(0) == Some(value));
            let slots = spills.filter_map(|store| self.addresses.get(&store.operand(1)?));
            places.extend(slots.map(|&it| (it, 0)));
        }
        places
    }

    /// Where the pointer points within variables.
    fn places_at(&self, pointer: Value<'ir>, depth: usize) -> Vec<Place<'ir>> {
        let Some(depth) = depth.checked_sub(1) else { return Vec::new() };
        if let Some(&of_type) = self.addresses.get(&pointer) {
            return vec![(of_type, 0)];
        }
        let mut places = Vec::new();
        for (of_type, offset) in self.places_of(pointer, depth) {
            visit_at(of_type, offset, MAX_DEPTH, &mut |part, offset| {
                if part.tag() == TypeTag::Pointer && offset == 0 {
                    places.extend(part.inner().map(|pointee| (pointee, 0)));
                }
            });
        }
        let (Some(instruction), true) = (pointer.as_instruction(), places.is_empty()) else {
            return places;
        };
        if instruction.is_gep() {
            let (Some(base), Some(index)) = (instruction.operand(0), instruction.operand(1)) else {
                return places;
            };
            // Any other `getelementptr` steps over whole elements of an array.
            let added = if instruction.is_byte_gep() { index.as_integer() } else { Some(0) };
            let moved =
                |(of_type, offset): Place<'ir>| Some((of_type, offset.checked_add_signed(added?)?));
            places.extend(self.places_at(base, depth).into_iter().filter_map(moved));
        } else if instruction.is_static_alloca() {
            places.extend(self.results_in(pointer, depth));
        }
        places
    }

    /// The types of the results that calls leave in a temporary.
    fn results_in(&self, temporary: Value<'ir>, depth: usize) -> Vec<Place<'ir>> {
        let result = |user: Instruction<'ir>| match user.called_function() {
            Some(callee)
                if user.operand(0) == Some(temporary)
                    && callee.parameter_has_attribute(0, "sret") =>
            {
                Some((callee.subprogram()?.return_type()?, 0))
            }
            _ if user.operation() == Operation::Store && user.operand(1) == Some(temporary) => {
                self.places_of(user.operand(0)?, depth).pop()
            }
            _ => None,
        };
        temporary.users().find_map(result).into_iter().collect()
    }
}

/// The tag from which rustc has computed a discriminant, and whether that tag is a niche.
fn tag_of(discriminant: Value<'_>) -> Option<(Value<'_>, bool)> {
    let (mut value, mut has_niche) = (discriminant, false);
    while let Some(instruction) = value.as_instruction() {
        let decodes_niche = instruction.kind() == Kind::Compare
            || instruction.is_addition() && !instruction.is_gep();
        match instruction.kind() {
            Kind::Select => has_niche = true,
            _ if instruction.operation() == Operation::Cast || has_niche && decodes_niche => {}
            _ => break,
        }
        value = instruction.operand(0)?;
    }
    Some((value, has_niche))
}

/// Visits a type, and each member at any depth that holds the byte at `offset`.
fn visit_at<'ir>(
    of_type: DebugType<'ir>,
    offset: u64,
    depth: usize,
    visit: &mut dyn FnMut(DebugType<'ir>, u64),
) {
    let Some(depth) = depth.checked_sub(1) else { return };
    visit(of_type, offset);
    for member in of_type.members() {
        let bytes = member.bytes();
        match (member.tag(), member.inner()) {
            (TypeTag::VariantPart, _) => visit_at(member, offset, depth, visit),
            (TypeTag::Member, Some(inner)) if bytes.contains(&offset) => {
                visit_at(inner, offset - bytes.start, depth, visit)
            }
            _ => {}
        }
    }
}

impl Enum {
    fn with_tag_at(of_type: DebugType, offset: u64) -> Option<Self> {
        let tag = match of_type.tag() {
            TypeTag::Enumeration => of_type.bytes(),
            TypeTag::VariantPart => of_type.inner()?.bytes(),
            _ => return None,
        };
        if tag.start != offset {
            return None;
        }
        let members = of_type.members();
        let has_niche = members.iter().any(|member| member.discriminant().is_none());
        let variant = |(index, member): (i64, &DebugType)| {
            (member.name(), if has_niche { index } else { member.discriminant().unwrap_or(index) })
        };
        let variants = match of_type.tag() {
            TypeTag::Enumeration => of_type.enumerators(),
            _ => (0..).zip(&members).map(variant).collect(),
        };
        Some(Self { variants, has_niche, tag_bytes: tag.end - tag.start })
    }

    /// A tag may have been extended with or without its sign.
    fn is_same_tag(&self, a: i64, b: i64) -> bool {
        u64::from((a ^ b).trailing_zeros()) >= (8 * self.tag_bytes).min(64)
    }
}
