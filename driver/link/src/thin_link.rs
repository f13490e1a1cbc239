//! Chooses the functions that each module imports, from the summaries alone.
//!
//! The limits on size are those of `computeImportForFunction` in LLVM's `FunctionImport.cpp`.
//! Unlike LLVM, this neither drops dead symbols nor internalizes strong ones. So a module's job
//! depends on little but the functions that it calls and offers, and the links of several programs
//! can share it.

use crate::compile::Compile;
use crate::elf::Symbol as ElfSymbol;
use crate::resolution::{Module, Redirect, Resolution};
use pgokit_protocol::lto::{
    BackendJob, Callee, FastPaths, FunctionSummary, Global, GlobalIndex, GlobalKind, Import,
    Summary, Symbol,
};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A hot call may import a function of this many times the limit.
const HOT_FACTOR: f64 = 10.0;
/// Following a call that is not hot multiplies the limit by this, for the imported function's own
/// callees. It is LLVM's `-import-instr-evolution-factor`.
const DECAY: f64 = 0.7;

/// The most instructions that a function may have to be imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImportLimit(u32);

impl ImportLimit {
    pub const USUAL: Self = Self(100);
    /// Larger than any function that the inliner would inline, so the effect is that of full LTO.
    pub const WHOLE_PROGRAM: Self = Self(1000);
}

/// A module whose bitcode can be used.
pub struct Unit<'a> {
    /// Its index in [`Resolution::modules`].
    pub number: usize,
    pub module: &'a Module<'a>,
    pub compile: &'a Compile,
    pub summary: &'a Summary,
    globals: HashMap<&'a [u8], GlobalIndex>,
    functions: HashMap<GlobalIndex, &'a FunctionSummary>,
    native: HashMap<&'a [u8], ElfSymbol<'a>>,
}

impl<'a> Unit<'a> {
    pub fn new(
        number: usize,
        module: &'a Module<'a>,
        compile: &'a Compile,
        summary: &'a Summary,
    ) -> Self {
        Self {
            number,
            module,
            compile,
            summary,
            globals: summary.globals.iter().map(|global| &*global.name).zip(0..).collect(),
            functions: summary.functions.iter().map(|it| (it.global, it)).collect(),
            native: module.object.symbols.iter().map(|&symbol| (symbol.name, symbol)).collect(),
        }
    }

    fn global(&self, index: GlobalIndex) -> &'a Global {
        &self.summary.globals[index]
    }

    fn kind_of(&self, name: &[u8]) -> Option<GlobalKind> {
        self.globals.get(name).map(|&index| self.global(index).kind)
    }

    /// Whether its bitcode has a body or a value for this global symbol.
    fn has_definition(&self, name: &[u8]) -> bool {
        use GlobalKind::*;
        matches!(self.kind_of(name), Some(Defined | Alias(_) | AvailableExternally))
    }
}

/// A function, as the index of its module and its index in that module's summary.
type FunctionId = (usize, GlobalIndex);

/// What one module takes from the others.
#[derive(Default)]
struct Imports {
    /// Each imported function, with the highest size limit under which its own calls were followed.
    functions: BTreeMap<FunctionId, f64>,
    aliases: BTreeSet<(Symbol, Symbol)>,
}

pub struct ThinLink<'a> {
    resolution: &'a Resolution<'a>,
    /// Keyed by module index.
    units: BTreeMap<usize, Unit<'a>>,
    by_name_hash: HashMap<u64, FunctionId>,
}

impl<'a> ThinLink<'a> {
    pub fn new(resolution: &'a Resolution<'a>, units: BTreeMap<usize, Unit<'a>>) -> Self {
        let mut by_name_hash = HashMap::new();
        for (&number, unit) in &units {
            for function in &unit.summary.functions {
                by_name_hash.entry(function.name_hash).or_insert((number, function.global));
            }
        }
        Self { resolution, units, by_name_hash }
    }

    /// The modules that must be compiled again. All others are linked as they are.
    /// `allocator` is the fast paths to inline, and the version of LLVM that wrote their bitcode.
    pub fn jobs(
        &self,
        limit: ImportLimit,
        allocator: Option<&(FastPaths, u32)>,
    ) -> Vec<(&Unit<'a>, BackendJob)> {
        let imports = Vec::from_iter(self.units.keys().map(|&it| self.imports_of(it, limit)));
        let mut needed: HashMap<usize, BTreeMap<&Symbol, GlobalKind>> = HashMap::new();
        for &function in imports.iter().flat_map(|imports| imports.functions.keys()) {
            let globals = self.needs(function).map(|global| (&global.name, global.kind));
            needed.entry(function.0).or_default().extend(globals);
        }
        let jobs = self.units.values().zip(imports).map(|(unit, imports)| {
            let readable =
                allocator.filter(|(_, llvm)| *llvm == unit.compile.llvm).map(|(it, _)| it);
            let allocator = readable.filter(|it| self.allocates(unit, &imports, &it.symbols));
            let job = self.job(unit, imports, &needed.remove(&unit.number).unwrap_or_default());
            (unit, BackendJob { allocator: allocator.cloned(), ..job })
        });
        let has_work = |job: &BackendJob| {
            !job.imports.is_empty()
                || !job.exports.is_empty()
                || !job.internalized.is_empty()
                || job.allocator.is_some()
        };
        jobs.filter(|(_, job)| has_work(job)).collect()
    }

    /// Whether the module's functions, or those that it imports, have a hot call to one of `symbols`.
    fn allocates(&self, unit: &Unit, imports: &Imports, symbols: &[Symbol]) -> bool {
        let own = unit.functions.keys().map(|&index| (unit.number, index));
        own.chain(imports.functions.keys().copied()).any(|(home, index)| {
            let home = &self.units[&home];
            home.functions[&index].calls.iter().any(|call| match call.callee {
                Callee::Direct(callee) => {
                    call.is_hot && symbols.contains(&home.global(callee).name)
                }
                Callee::Profiled(_) => false,
            })
        })
    }

    fn imports_of(&self, importer: usize, limit: ImportLimit) -> Imports {
        let own = &self.units[&importer].summary.functions;
        let mut pending = Vec::from_iter(own.iter().map(|it| (importer, it, f64::from(limit.0))));
        let mut imports = Imports::default();
        while let Some((home, caller, limit)) = pending.pop() {
            for call in &caller.calls {
                let named = match call.callee {
                    Callee::Direct(global) => Some((home, global)),
                    Callee::Profiled(hash) => self.by_name_hash.get(&hash).copied(),
                };
                let Some(named) = named else { continue };
                let Some((id, alias)) = self.definition_of(named) else { continue };
                let Some(&callee) = self.units[&id.0].functions.get(&id.1) else { continue };
                let (max_size, next_limit) =
                    if call.is_hot { (limit * HOT_FACTOR, limit) } else { (limit, limit * DECAY) };
                let earlier_limit = imports.functions.get(&id).copied();
                if callee.instructions as f64 > max_size
                    || earlier_limit.is_none() && !self.may_import(importer, id)
                {
                    continue;
                }
                let name = &self.units[&id.0].global(id.1).name;
                imports.aliases.extend(alias.map(|alias| (alias.clone(), name.clone())));
                if earlier_limit < Some(next_limit) {
                    imports.functions.insert(id, next_limit);
                    pending.push((id.0, callee, next_limit));
                }
            }
        }
        imports
    }

    /// The definition that a module's reference resolves to, and the name of any alias in between.
    fn definition_of(&self, (home, index): FunctionId) -> Option<(FunctionId, Option<&'a Symbol>)> {
        let named = self.units[&home].global(index);
        if matches!(named.kind, GlobalKind::Local | GlobalKind::PinnedLocal) {
            return Some(((home, index), None));
        }
        let (owner, _) = self.resolution.final_definition(&named.name)?;
        let unit = self.units.get(&owner)?;
        let index = *unit.globals.get(&*named.name)?;
        let GlobalKind::Alias(aliasee) = unit.global(index).kind else {
            return Some(((owner, index), None));
        };
        let (aliasees_owner, _) = self.resolution.final_definition(&unit.global(aliasee).name)?;
        (aliasees_owner == owner).then_some(((owner, aliasee), Some(&named.name)))
    }

    /// The function itself, which may still be called, and all that its code refers to.
    fn needs(&self, (home, index): FunctionId) -> impl Iterator<Item = &'a Global> {
        let unit = &self.units[&home];
        let references = unit.functions[&index].references.iter().flatten();
        references.copied().chain([index]).map(|index| unit.global(index))
    }

    fn may_import(&self, importer: usize, id: FunctionId) -> bool {
        let (to, from) = (&self.units[&importer], &self.units[&id.0]);
        let function = from.global(id.1);
        importer != id.0
            && (function.kind == GlobalKind::Local || !to.has_definition(&function.name))
            && from.compile.code_generation == to.compile.code_generation
            && from.functions[&id.1].references.is_some()
            && self.needs(id).all(|global| self.resolves_the_same(global, from, to))
    }

    /// Whether a reference still resolves to the same definition once it has moved from one module
    /// to the other.
    fn resolves_the_same(&self, global: &Global, from: &Unit, to: &Unit) -> bool {
        let name = &*global.name;
        match global.kind {
            GlobalKind::Local => return true,
            GlobalKind::PinnedLocal => return false,
            // An inline function that the native object did not emit may be defined nowhere in the
            // link.
            GlobalKind::Defined | GlobalKind::Alias(_)
                if !self.resolution.is_resolved(name) && !to.has_definition(name) =>
            {
                return false;
            }
            _ => {}
        }
        // The importer has a local of this name that must keep it, and LLVM would rename that
        // local.
        if to.kind_of(name) == Some(GlobalKind::PinnedLocal) {
            return false;
        }
        // A module may bind a reference to its own definition, whatever the link says.
        let own_definitions = [from, to].map(|unit| unit.native.get(name));
        match self.resolution.redirect_of(name) {
            None => true,
            Some(Redirect::Interposable) => {
                !own_definitions.iter().flatten().any(|it| it.is_strong())
            }
            Some(Redirect::Replaceable) => !from.has_definition(name) && !to.has_definition(name),
            // LLVM also knows what some functions do, and removes calls that a wrapper would see.
            Some(Redirect::Wrapped) => false,
        }
    }

    /// `needed` has the module's globals that other modules' imports refer to.
    fn job(
        &self,
        unit: &Unit<'a>,
        imports: Imports,
        needed: &BTreeMap<&Symbol, GlobalKind>,
    ) -> BackendJob {
        let exports = needed.iter().filter(|&(_, &kind)| kind == GlobalKind::Local);
        let inline_functions = unit.summary.functions.iter().filter(|it| it.may_be_internalized);
        let internalized = (inline_functions.map(|function| &unit.global(function.global).name))
            .filter(|&name| self.resolution.is_private(name) && !needed.contains_key(name));
        let mut by_module: BTreeMap<_, Vec<Symbol>> = BTreeMap::new();
        for &(home, index) in imports.functions.keys() {
            let from = &self.units[&home];
            by_module.entry(from.module.id).or_default().push(from.global(index).name.clone());
        }
        let imported = imports.functions.keys().flat_map(|&function| self.needs(function));
        let referenced = unit.summary.globals.iter().chain(imported).map(|global| &global.name);
        let dso_local = BTreeSet::from_iter(referenced.filter(|name| {
            let definition = self.resolution.final_definition(name);
            definition.is_some_and(|(_, symbol)| symbol.is_strong() && symbol.is_variable())
        }));
        let (defined, undefined): (Vec<ElfSymbol>, _) =
            unit.module.object.symbols.iter().partition(|symbol| symbol.is_defined());
        let imported =
            by_module.into_iter().map(|(module, functions)| Import { module, functions });
        let weak = defined.iter().filter(|symbol| symbol.is_weak());
        BackendJob {
            module: unit.module.id,
            exports: exports.map(|(&name, _)| name.clone()).collect(),
            internalized: internalized.cloned().collect(),
            imports: imported.collect(),
            aliases: Vec::from_iter(imports.aliases),
            dso_local: dso_local.into_iter().cloned().collect(),
            weak_definitions: weak.map(|symbol| symbol.name.to_vec()).collect(),
            undefined: undefined.iter().map(|it| (it.name.to_vec(), it.is_weak())).collect(),
            allocator: None,
        }
    }
}
