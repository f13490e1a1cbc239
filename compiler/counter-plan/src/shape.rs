//! Computes a function's shape, with the block fingerprints that stale profile matching compares.
//!
//! Fingerprints are stored in profiles, so any change to these hashes needs a new version of the
//! shapes format.

use crate::plan::Plan;
use crate::sites::Site;
use pgokit_cfg::{BlockFingerprint, ConditionHash, FingerprintedCfg};
use pgokit_llvm::{Block, Instruction, Kind, Value};
use pgokit_names::symbols;
use pgokit_raw_format::values::ValueKind;
use pgokit_shapes::Shape;
use std::collections::HashMap;

/// How many levels of a condition's operands go into its hash.
const DEPTH: u32 = 3;

fn mix(hash: u32, word: u32) -> u32 {
    (hash.rotate_left(13) ^ word).wrapping_mul(0x9e37_79b1).wrapping_add(1)
}

/// Computes the shapes of one module's functions, and caches the hashes of its symbols.
#[derive(Default)]
pub struct Fingerprinter<'ir> {
    symbols: HashMap<Value<'ir>, u32>,
    old_symbols: HashMap<Value<'ir>, Vec<u8>>,
}

impl<'ir> Fingerprinter<'ir> {
    /// Hashes these functions by the symbols that they had in training, so that blocks which call them
    /// keep their fingerprints under another ABI.
    pub fn with_old_symbols(old_symbols: HashMap<Value<'ir>, Vec<u8>>) -> Self {
        Self { old_symbols, ..Self::default() }
    }

    /// Call this before the function is changed.
    pub fn shape(&mut self, plan: &Plan<'ir>) -> Shape {
        let first_line = plan.function.value().line();
        let fingerprints =
            plan.blocks.iter().map(|&block| self.fingerprint(block, first_line)).collect();
        let blocks = |sites: &[Site]| sites.iter().map(|site| site.block).collect();
        let selects =
            plan.sites.selects.iter().map(|site| (site.block, self.condition_hash(site.value)));
        Shape {
            cfg_hash: plan.cfg_hash,
            graph: FingerprintedCfg { cfg: plan.cfg.clone(), fingerprints },
            layout: plan.layout.clone(),
            selects: selects.collect(),
            calls: blocks(&plan.sites.values[ValueKind::CallTarget]),
            sizes: blocks(&plan.sites.values[ValueKind::MemorySize]),
        }
    }

    fn fingerprint(&mut self, block: Block<'ir>, first_line: u32) -> BlockFingerprint {
        let (mut exact, mut opcodes, mut callees, mut line) = (0, 0, None, 0);
        for instruction in block.instructions() {
            let callee = instruction.called_function();
            // Phis and intrinsics appear and disappear with edits to other blocks, so they are left
            // out. Memory intrinsics count as ordinary calls.
            let is_hint = callee.is_some_and(|callee| callee.is_intrinsic())
                && !instruction.is_memory_intrinsic();
            if is_hint || instruction.kind() == Kind::Phi {
                continue;
            }
            opcodes = mix(opcodes, instruction.opcode());
            // A switch's cases are operands in some versions of LLVM only.
            let max_operands = if instruction.kind() == Kind::Switch { 0 } else { 8 };
            let operands = instruction.operands().take(max_operands);
            let constants = operands.filter_map(|operand| self.constant(operand));
            exact = constants.fold(mix(exact, instruction.opcode()), mix);
            if let Some(callee) = callee {
                callees = Some(mix(callees.unwrap_or(0), self.symbol(callee.value())));
            }
            if line == 0 && first_line != 0 {
                line = (instruction.value().line() + 1).saturating_sub(first_line);
            }
        }
        let terminator = block.terminator();
        let cases = (1..)
            .map_while(|slot| terminator.case_value(slot))
            .map(|value| value.as_integer().unwrap_or(0) as i32);
        BlockFingerprint {
            exact: (exact >> 16) as u16,
            opcodes: (opcodes >> 24) as u8,
            callees: callees.map_or(0, |hash| ((hash >> 24) as u8).max(1)),
            test: terminator.condition().map(|it| self.condition_hash(it)).unwrap_or_default(),
            line,
            cases: cases.collect(),
        }
    }

    fn symbol(&mut self, global: Value<'ir>) -> u32 {
        *self.symbols.entry(global).or_insert_with(|| {
            let name = self.old_symbols.get(&global).cloned().unwrap_or_else(|| global.name());
            // rustc's names for anonymous constants contain hashes that change between builds.
            let is_anonymous = name.starts_with(b"alloc_") || name.starts_with(b"anon.");
            let stem = if is_anonymous { &[] } else { symbols::stem(&name) };
            let rust_path = symbols::rust_path(stem).map(|path| symbols::loose_path(&path));
            crc32fast::hash(rust_path.as_ref().map_or(stem, |path| path.as_bytes()))
        })
    }

    fn constant(&mut self, value: Value<'ir>) -> Option<u32> {
        value.is_constant().then(|| match value.as_integer() {
            Some(number) => mix(number as u32, (number >> 32) as u32),
            None if value.is_global() => self.symbol(value),
            None => 0,
        })
    }

    /// Hashes the expression that computes `value`, down to `depth` levels of operands.
    fn expression_hash(&mut self, value: Value<'ir>, depth: u32) -> u32 {
        let Some(instruction) = value.as_instruction() else {
            let parameter = || mix(1, value.parameter_index().unwrap_or(0) as u32);
            return self.constant(value).unwrap_or_else(parameter);
        };
        match (instruction.called_value(), instruction.kind()) {
            (Some(callee), _) => self.constant(callee).unwrap_or(2),
            (None, kind) if depth == 0 || kind == Kind::Phi => mix(3, instruction.opcode()),
            _ => instruction.operands().take(4).fold(instruction.opcode(), |hash, operand| {
                mix(hash, self.expression_hash(operand, depth - 1))
            }),
        }
    }

    fn condition_hash(&mut self, condition: Value<'ir>) -> ConditionHash {
        let (hash, is_negated) = self.canonical(condition, DEPTH);
        ConditionHash(((hash >> 17).max(1) << 1) as u16 | u16::from(is_negated))
    }

    /// The hash of a condition's canonical form, and whether the condition is the negation of that
    /// form. The hash stays the same if the optimizer or an edit inverts a branch.
    fn canonical(&mut self, condition: Value<'ir>, depth: u32) -> (u32, bool) {
        let instruction = if depth > 0 { condition.as_instruction() } else { None };
        instruction
            .and_then(|it| self.comparison(it).or_else(|| self.conjunction(it, depth)))
            .unwrap_or_else(|| (self.expression_hash(condition, DEPTH), false))
    }

    /// The canonical form of a comparison is `==` or `<`.
    fn comparison(&mut self, compare: Instruction<'ir>) -> Option<(u32, bool)> {
        let (relation, bound) = (compare.relation()?, compare.operand(1)?);
        let (left, right) =
            (self.expression_hash(compare.operand(0)?, DEPTH), self.expression_hash(bound, DEPTH));
        Some(if relation.less == relation.greater {
            (mix(left.min(right), left.max(right)), !relation.equal)
        } else if bound.is_constant() {
            // The negation of `x > 5` is written `x < 6`, so the bound is left out.
            (mix(left, 4), relation.greater)
        } else if relation.less != relation.equal {
            (mix(mix(left, 5), right), relation.equal)
        } else {
            (mix(mix(right, 5), left), relation.equal)
        })
    }

    /// The canonical form of `a || b` is `!(!a && !b)`. LLVM may write either operator as a select.
    fn conjunction(&mut self, logic: Instruction<'ir>, depth: u32) -> Option<(u32, bool)> {
        let is = |index, number| logic.operand(index).and_then(Value::as_integer) == Some(number);
        let (second, is_or) = match logic.kind() {
            _ if logic.value().integer_width() != Some(1) => return None,
            kind @ (Kind::And | Kind::Or) => (1, kind == Kind::Or),
            Kind::Select if is(2, 0) => (1, false),
            Kind::Select if is(1, -1) => (2, true),
            _ => return None,
        };
        let [a, b] = [logic.operand(0)?, logic.operand(second)?].map(|part| {
            let (hash, is_negated) = self.canonical(part, depth - 1);
            mix(hash, (is_negated != is_or).into())
        });
        Some((mix(a.min(b), a.max(b)), is_or))
    }
}
