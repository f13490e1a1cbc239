//! Interposes our passes on LLVM's, by patching their vtables.
//!
//! A pass manager calls each pass through a vtable, which all instances of that pass share. We have
//! the pass builder create one instance by name, and point the `run` entry of its vtable at
//! [`run`]. From then on the compiler calls us wherever it has scheduled that pass. This needs no
//! C++ headers and no knowledge of the pipeline, and works whether LLVM is linked statically or
//! not. The vtable is that of `PassModel`, in LLVM's `PassManagerInternal.h`.

use super::registry::{Action, Around, Named, OnModule, Registry, Step};
use crate::analyses::Analyses;
use crate::cxx::{NAME_SLOT, Object, Opaque, ParsePipeline, RUN_SLOT, cxx};
use crate::ffi::Slice;
use crate::handles::{Function, Loop, Module};
use crate::pass::Preserved;
use crate::sret::{SretFunction, sret_entry};
use std::collections::HashMap;
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

/// An instance of one of LLVM's passes, which is never destroyed.
#[derive(Clone, Copy)]
struct Instance {
    address: usize,
    table: usize,
    /// Takes the pass, the IR unit, the analysis manager, and two more arguments that only loop
    /// passes have. Returns a `PreservedAnalyses`.
    run: SretFunction,
}

struct Anchors {
    patched: Vec<(Instance, Action)>,
    /// The passes that we run once more, by name.
    repeated: HashMap<&'static str, Instance>,
    /// An `invalidate<all>` pass. Running it is how we construct `PreservedAnalyses::none()`.
    preserves_nothing: Instance,
}

static ANCHORS: OnceLock<Anchors> = OnceLock::new();

impl Instance {
    /// # Safety
    /// `builder` is a live `PassBuilder`.
    unsafe fn named(builder: Object, parse: ParsePipeline, name: &str) -> Result<Self, String> {
        let mut manager: Opaque = [0; _];
        // SAFETY: the builder is live, and zeros are an empty manager of any kind.
        unsafe { parse(builder, &mut manager, name.as_bytes().into()) };
        // The manager's layout varies, but it has a `std::vector` of passes. That now has one
        // element, so its begin and end pointers are one pointer's size apart.
        let holds_one = |pair: &&[usize]| pair[1].wrapping_sub(pair[0]) == size_of::<Object>();
        let Some(&[passes, _]) = manager.windows(2).find(holds_one) else {
            return Err(format!("this LLVM has no pass named {name}"));
        };
        // SAFETY: the vector's one element owns the pass, which starts with its virtual table.
        unsafe {
            let address = *(passes as *const usize);
            let table = *(address as *const usize);
            Ok(Self { address, table, run: *(table as *const SretFunction).add(RUN_SLOT) })
        }
    }

    /// # Safety
    /// `function` has that slot's signature, and no pass of this class is running.
    unsafe fn overwrite(self, slot: usize, function: *const ()) -> Result<(), String> {
        let entry = (self.table as *mut *const ()).wrapping_add(slot);
        // SAFETY: the table has that entry. Its page may hold code too, and is restored afterwards.
        unsafe {
            let _writable = region::query(entry)
                .map(|page| page.protection() | region::Protection::WRITE)
                .and_then(|protection| region::protect_with_handle(entry, 1, protection))
                .map_err(|error| format!("cannot write to a pass's virtual table: {error}"))?;
            entry.write(function);
        }
        Ok(())
    }
}

/// Patches the vtable of each anchor in the registry, for the rest of the process.
///
/// # Safety
/// `builder` is a live `PassBuilder`. This is the only call, and no pipeline is running.
pub unsafe fn install(builder: Object, registry: Registry) -> Result<(), String> {
    let mut repeated = HashMap::new();
    for name in registry.stock_passes() {
        // SAFETY: the caller's contract.
        repeated
            .insert(name, unsafe { Instance::named(builder, cxx().parse_module_pipeline, name) }?);
    }
    let mut patched: Vec<(Instance, Action)> = Vec::new();
    for (name, action) in registry.anchors {
        let parse = match action {
            Action::BeforeLoop(_) => cxx().parse_loop_pipeline,
            Action::BeforeFunction(_) | Action::BeforeFunctions(_) => cxx().parse_function_pipeline,
            _ => cxx().parse_module_pipeline,
        };
        // SAFETY: the caller's contract.
        let instance = unsafe { Instance::named(builder, parse, name) }?;
        if patched.iter().any(|(other, _)| other.table == instance.table) {
            return Err(format!("two passes are registered at {name}"));
        }
        patched.push((instance, action));
    }
    // SAFETY: the caller's contract, and both functions have the signatures of their slots.
    unsafe {
        let preserves_nothing =
            Instance::named(builder, cxx().parse_module_pipeline, "invalidate<all>")?;
        for (instance, action) in
            &ANCHORS.get_or_init(|| Anchors { patched, repeated, preserves_nothing }).patched
        {
            instance.overwrite(RUN_SLOT, run_entry as *const ())?;
            if let Action::Around(Around { instead: Some(_), .. }) = action {
                instance.overwrite(NAME_SLOT, name as *const ())?;
            }
        }
    }
    Ok(())
}

fn anchors() -> &'static Anchors {
    ANCHORS.get().expect("the anchors are stored before any vtable is patched")
}

/// # Safety
/// `pass` is an instance of a class whose table we have overwritten.
unsafe fn anchor_of(pass: Object) -> &'static (Instance, Action) {
    // SAFETY: an instance starts with its virtual table.
    let table = unsafe { *pass.cast::<usize>() };
    let anchor = anchors().patched.iter().find(|(instance, _)| instance.table == table);
    anchor.expect("only the vtables of anchors are patched")
}

/// Replaces the `name` method, so that the compiler's logs and timers show our pass's name.
unsafe extern "C" fn name(pass: Object) -> Slice<u8> {
    // SAFETY: LLVM calls this through a table that we have overwritten.
    match unsafe { anchor_of(pass) } {
        (_, Action::Around(Around { instead: Some(ours), .. })) => ours.name.as_bytes().into(),
        _ => b""[..].into(),
    }
}

sret_entry!(fn run_entry => run);

unsafe extern "C" fn run(
    preserved: Object,
    pass: Object,
    unit: Object,
    manager: Object,
    loop_analyses: Object,
    loop_updater: Object,
) -> Object {
    // SAFETY: LLVM calls this through a table that we have overwritten, with live arguments of the
    // kind that the place's action was registered for.
    unsafe {
        let (instance, action) = anchor_of(pass);
        let theirs =
            || instance.run.call(preserved, [pass, unit, manager, loop_analyses, loop_updater]);
        match action {
            Action::Around(Around { before, instead, after }) => {
                let module = Module::new(unit.cast());
                before.iter().for_each(|step| run_step(step, module, manager));
                if let Some(ours) = instead {
                    run_on_module(ours, module, manager);
                    preserve_nothing(preserved);
                } else {
                    theirs();
                }
                if !after.is_empty() {
                    (cxx().invalidate_module)(manager, module.raw, preserved);
                }
                after.iter().for_each(|ours| run_on_module(ours, module, manager));
            }
            Action::BeforeFunctions(ours) => {
                let function = Function::new(unit.cast());
                let outcomes = ours.iter().map(|one| run_before_first(one, function, manager));
                let outcomes = Vec::from_iter(outcomes);
                theirs();
                if outcomes.contains(&Preserved::Nothing) {
                    preserve_nothing(preserved);
                }
            }
            Action::BeforeFunction(ours) => {
                let function = Function::new(unit.cast());
                let analyses = Analyses::new(function.module(), None, Some(manager));
                if guarded(ours, &analyses, |run| run(function, &analyses)) == Preserved::Nothing {
                    analyses.invalidate(function);
                }
                theirs();
            }
            Action::BeforeLoop(ours) => {
                let the_loop = Loop::new(unit);
                let header = the_loop.blocks().next().expect("a loop has a header");
                let analyses = Analyses::new(header.module(), None, None);
                let outcome = guarded(ours, &analyses, |run| run(the_loop, &analyses));
                theirs();
                if outcome == Preserved::Nothing {
                    cxx().preserved_by_loop_passes.call(preserved, []);
                }
            }
            Action::WithOurParameters => {
                let pass = instance.address as Object;
                instance.run.call(preserved, [pass, unit, manager]);
            }
        }
    }
    preserved
}

/// # Safety
/// `storage` fits a `PreservedAnalyses`. One that is there already is overwritten, not destroyed.
unsafe fn preserve_nothing(storage: Object) {
    let Instance { address, run, .. } = anchors().preserves_nothing;
    // SAFETY: this pass looks at none of its arguments.
    unsafe { run.call(storage, [address as Object]) };
}

/// # Safety
/// `manager` is the live manager of the module's analyses.
unsafe fn run_step(step: &Step, module: Module, manager: Object) {
    // SAFETY: the caller's contract. The storage fits a `PreservedAnalyses`, and a module pass takes
    // no further arguments.
    unsafe {
        match step {
            Step::Ours(pass) => run_on_module(pass, module, manager),
            Step::Stock(name) => {
                let Instance { address, run, .. } = anchors().repeated[name];
                let mut storage: Opaque = [0; _];
                let preserved = (&raw mut storage).cast();
                run.call(preserved, [address as Object, module.raw.cast(), manager]);
                (cxx().invalidate_module)(manager, module.raw, preserved);
            }
        }
    }
}

/// # Safety
/// `manager` is the live manager of the module's analyses.
unsafe fn run_on_module(pass: &OnModule, module: Module, manager: Object) {
    // SAFETY: the caller's contract.
    let analyses = unsafe { Analyses::new(module, Some(manager), None) };
    if guarded(pass, &analyses, |run| run(module, &analyses)) == Preserved::Nothing {
        let mut storage: Opaque = [0; _];
        let nothing = (&raw mut storage).cast();
        // SAFETY: the caller's contract, and an empty set owns no memory.
        unsafe {
            preserve_nothing(nothing);
            (cxx().invalidate_module)(manager, module.raw, nothing);
        }
    }
}

/// Runs the pass on the whole module, if `function` is the module's first definition.
///
/// # Safety
/// `manager` is the live manager of function analyses, and no pass holds one of its results.
unsafe fn run_before_first(pass: &OnModule, function: Function, manager: Object) -> Preserved {
    if function.earlier_functions().any(|earlier| !earlier.is_declaration()) {
        return Preserved::All;
    }
    let module = function.module();
    // SAFETY: the caller's contract.
    let analyses = unsafe { Analyses::new(module, None, Some(manager)) };
    let outcome = guarded(pass, &analyses, |run| run(module, &analyses));
    if outcome == Preserved::Nothing {
        module.functions().into_iter().for_each(|function| analyses.invalidate(function));
    }
    outcome
}

/// Runs a pass and its deferred edits. An error or a panic becomes a fatal error of the compiler.
fn guarded<Run: ?Sized>(
    pass: &Named<Run>,
    analyses: &Analyses,
    call: impl Fn(&Run) -> Result<Preserved, String>,
) -> Preserved {
    let bug = |_| Err(format!("{} failed; this is a bug in pgokit, please report it", pass.name));
    let run = || loop {
        let preserved = call(&pass.run)?;
        // SAFETY: the pass has returned, and its signature lets no handle outlive the call.
        if !unsafe { analyses.finish() }? {
            return Ok(preserved);
        }
    };
    let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(bug);
    outcome.unwrap_or_else(|message| {
        let message =
            CString::new(format!("pgokit: {message}").replace('\0', "")).unwrap_or_default();
        // SAFETY: the message is a C string.
        unsafe { (cxx().fatal_error)(message.as_ptr(), false) }
    })
}
