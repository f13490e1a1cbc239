//! The call graph, with each function's own stack and register use, for any target.

use crate::flags::Flags;
use crate::gpu::Gpu;
use std::collections::HashMap;

/// VGPRs, AGPRs and numbered SGPRs.
pub type Registers = [u32; 3];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Callee {
    Function(usize),
    /// A function that is not in this file. Another input file may define it.
    Named(String),
    Indirect,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub callee: Callee,
    /// The bytes of the caller's stack that are in use while the callee runs.
    pub depth: u64,
    pub address: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub symbol: String,
    /// Whether other files can refer to it.
    pub is_global: bool,
    pub is_address_taken: bool,
    pub stack: u64,
    pub registers: Registers,
    pub flags: Flags,
    pub calls: Vec<Call>,
}

impl Call {
    pub fn is_indirect(&self) -> bool {
        self.callee == Callee::Indirect
    }
}

impl Function {
    pub fn direct_callees(&self) -> impl Iterator<Item = usize> {
        self.calls.iter().filter_map(|call| {
            if let Callee::Function(index) = call.callee { Some(index) } else { None }
        })
    }
}

/// The functions of one file, or of several that were joined.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub(crate) functions: Vec<Function>,
    /// Functions of other files whose addresses are taken here.
    pub(crate) address_taken_imports: Vec<String>,
    pub(crate) gpu: Option<Gpu>,
}

impl Unit {
    /// Resolves calls between the files by name.
    pub fn join(units: Vec<Self>) -> anyhow::Result<Self> {
        let mut joined = Self { gpu: units.first().and_then(|unit| unit.gpu), ..Self::default() };
        for mut unit in units {
            anyhow::ensure!(
                unit.gpu == joined.gpu,
                "the files are for different targets; analyse each target's by themselves"
            );
            let first = joined.functions.len();
            for call in unit.functions.iter_mut().flat_map(|function| &mut function.calls) {
                if let Callee::Function(index) = &mut call.callee {
                    *index += first;
                }
            }
            joined.functions.extend(unit.functions);
            joined.address_taken_imports.extend(unit.address_taken_imports);
        }
        let globals =
            joined.functions.iter().enumerate().rev().filter(|(_, function)| function.is_global);
        let by_name: HashMap<String, usize> =
            globals.map(|(index, function)| (function.symbol.clone(), index)).collect();
        for &index in joined.address_taken_imports.iter().filter_map(|name| by_name.get(name)) {
            joined.functions[index].is_address_taken = true;
        }
        for function in &mut joined.functions {
            for call in &mut function.calls {
                let Callee::Named(name) = &call.callee else { continue };
                match by_name.get(name) {
                    Some(&index) => call.callee = Callee::Function(index),
                    None => function.flags.unknown_callee = true,
                }
            }
        }
        Ok(joined)
    }
}
