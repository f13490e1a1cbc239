//! Variables and their types in debug information. The C API can read debug records from LLVM 22
//! on. With an older one, there are no variables, and so no types.

use crate::cxx::cxx;
use crate::debug_info::{DebugLocation, DebugScope, Node};
use crate::ffi::walk;
use crate::handles::{Instruction, Value};
use llvm_sys::debuginfo::*;

/// A type, or a member or an enumerator of one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DebugType<'ir>(Node<'ir>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TypeTag {
    Enumeration,
    Member,
    Pointer,
    VariantPart,
    Other,
}

/// A `#dbg_declare` or a `#dbg_value`.
pub struct DebugRecord<'ir> {
    pub location: DebugLocation<'ir>,
    /// The variable's value or address, with its type. It is `None` if the record has only a part
    /// of the variable, or computes it.
    pub variable: Option<(Value<'ir>, DebugType<'ir>)>,
    /// Whether the record has the variable's address.
    pub is_declare: bool,
}

impl<'ir> Instruction<'ir> {
    /// The records of variables that precede it.
    pub fn debug_records(self) -> Vec<DebugRecord<'ir>> {
        self.read_debug_records().unwrap_or_default()
    }

    fn read_debug_records(self) -> Option<Vec<DebugRecord<'ir>>> {
        // From `LLVMDbgRecordKind`.
        const DECLARE: u32 = 1;
        const VALUE: u32 = 2;
        let api = cxx();
        let (first, next, kind) = (api.first_record?, api.next_record?, api.record_kind?);
        let (location, value) = (api.record_location?, api.record_value?);
        let (variable, expression) = (api.record_variable?, api.record_expression?);
        let node = |raw| Node::unless_null(raw, self.value());
        // SAFETY: the instruction and its records are live, and only records of variables are asked
        // for one. A record with an empty expression has a single value.
        unsafe {
            let whole_variable = |record| {
                if node(expression(record))?.as_value().printed() != b"!DIExpression()" {
                    return None;
                }
                let of_type = node(variable(record))?.operand(3).and_then(DebugType::of)?;
                Some((Value::unless_null(value(record, 0))?, of_type))
            };
            let records = walk(first(self.raw), |record| next(record));
            let of_variables = records.filter(|&record| [DECLARE, VALUE].contains(&kind(record)));
            let read = |record| {
                let location = DebugLocation(node(location(record))?);
                let is_declare = kind(record) == DECLARE;
                Some(DebugRecord { location, variable: whole_variable(record), is_declare })
            };
            Some(of_variables.filter_map(read).collect())
        }
    }
}

impl<'ir> DebugScope<'ir> {
    /// The type that a subprogram returns.
    pub fn return_type(self) -> Option<DebugType<'ir>> {
        let signature = self.0.operand(4)?.operands().into_iter().flatten();
        let types = signature.filter_map(Node::of_value).next_back()?;
        DebugType::of(types.operand(0)?)
    }
}

impl<'ir> DebugType<'ir> {
    /// The file, the scope and the name come first. The positions of the other operands differ
    /// between versions, so they are found by their kinds.
    const FIXED_OPERANDS: usize = 3;

    fn of(node: Node<'ir>) -> Option<Self> {
        let is_type = node.is(LLVMMetadataKind::LLVMDIBasicTypeMetadataKind)
            || node.is(LLVMMetadataKind::LLVMDIDerivedTypeMetadataKind)
            || node.is(LLVMMetadataKind::LLVMDICompositeTypeMetadataKind);
        is_type.then_some(Self(node))
    }

    pub fn tag(self) -> TypeTag {
        // SAFETY: the node is a live type.
        match cxx().node_tag.map(|tag| unsafe { tag(self.0.raw) }) {
            Some(0x04) => TypeTag::Enumeration,
            Some(0x0d) => TypeTag::Member,
            Some(0x0f) => TypeTag::Pointer,
            Some(0x33) => TypeTag::VariantPart,
            _ => TypeTag::Other,
        }
    }

    pub fn name(self) -> Vec<u8> {
        self.0.text(2)
    }

    /// The bytes that a member takes within its parent.
    pub fn bytes(self) -> std::ops::Range<u64> {
        // SAFETY: the node is a live type.
        let [start, size] =
            unsafe { [LLVMDITypeGetOffsetInBits(self.0.raw), LLVMDITypeGetSizeInBits(self.0.raw)] };
        start / 8..start.saturating_add(size) / 8
    }

    fn later_operands(self) -> impl Iterator<Item = Option<Value<'ir>>> {
        self.0.operands().into_iter().skip(Self::FIXED_OPERANDS)
    }

    /// The type of a member, what a pointer points to, or the discriminator of a variant part.
    pub fn inner(self) -> Option<Self> {
        self.later_operands().flatten().filter_map(Node::of_value).find_map(Self::of)
    }

    fn elements(self) -> impl Iterator<Item = Node<'ir>> {
        let mut nodes = self.later_operands().flatten().filter_map(Node::of_value);
        let list = nodes.find(|node| node.is(LLVMMetadataKind::LLVMMDTupleMetadataKind));
        list.into_iter().flat_map(Node::operands).flatten().filter_map(Node::of_value)
    }

    pub fn members(self) -> Vec<Self> {
        self.elements().filter_map(Self::of).collect()
    }

    /// The value of the discriminator that selects this member of a variant part.
    pub fn discriminant(self) -> Option<i64> {
        let is_type =
            |it: &Option<Value<'ir>>| it.and_then(Node::of_value).and_then(Self::of).is_some();
        self.later_operands().skip_while(|it| !is_type(it)).nth(1)??.as_integer()
    }

    /// The names and values of an enumeration.
    pub fn enumerators(self) -> Vec<(Vec<u8>, i64)> {
        let read = |node: Node| {
            // The C API has no accessor for the value.
            let printed = String::from_utf8(node.as_value().printed()).ok()?;
            let digits = printed.rsplit_once(", value: ")?.1.split([',', ')']).next()?;
            Some((node.text(0), digits.parse::<i128>().ok()? as i64))
        };
        self.elements().filter_map(read).collect()
    }
}
