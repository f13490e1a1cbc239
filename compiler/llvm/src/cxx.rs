//! Everything that we assume about LLVM beyond its stable C API: some exported C++ functions, and a
//! few layouts.
//!
//! A mangled name includes the parameter types, so a changed signature shows up as a missing symbol
//! and not as a crash. Where an entry lists several symbols, the first one that the compiler
//! exports is used. Those differ only in trailing parameters: we pass them all, and a version that
//! has fewer ignores the rest. Layouts cannot be checked by name, so the driver checks them with a
//! test compilation, once for each compiler.

use crate::ffi::Slice;
use crate::sret::SretFunction;
use llvm_sys::prelude::*;
use std::ffi::{CStr, c_char, c_uint, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

/// A pointer to a C++ object that is opaque to us.
pub type Object = *mut c_void;
type Block = LLVMBasicBlockRef;
type Value = LLVMValueRef;

/// An analysis manager returns an `AnalysisResultModel`, in which the result follows the vtable
/// pointer.
pub const RESULT_OFFSET: usize = size_of::<usize>();
/// An instruction iterator points to the instruction's `ilist_node`, which follows its `llvm::User`
/// base.
pub const LIST_NODE_OFFSET: usize = 24;
/// Indices into a pass's vtable, which has two destructors, `run`, `printPipeline` and `name`.
pub const RUN_SLOT: usize = 2;
pub const NAME_SLOT: usize = 4;
/// An `llvm::Twine` is empty if the kinds of both its halves are 1, whatever else it holds.
pub static EMPTY_TWINE: [u64; 8] = [u64::from_ne_bytes([1; 8]); 8];

/// Storage that is more than large enough for a pass manager, a `ValueMap`, a `PreservedAnalyses`
/// or a struct of options. All zeros are a valid empty manager or map, and the default options.
pub type Opaque = [usize; 64];

/// `std::optional<uint64_t>`.
#[repr(C)]
pub struct OptionalCount {
    pub count: u64,
    pub is_present: bool,
}

/// `llvm::MemoryBufferRef`.
#[repr(C)]
pub struct NamedBytes {
    pub bytes: Slice<u8>,
    pub name: Slice<u8>,
}

/// The return value of a C++ function that returns a small object with a destructor, which it does
/// through a hidden `sret` pointer. The padding makes this struct too large for registers, so that
/// Rust passes that pointer too, where C++ expects it on every architecture.
#[repr(C)]
pub struct Returned {
    pub pointer: Object,
    pub flags: MaybeUninit<u8>,
    _rest: MaybeUninit<[usize; 4]>,
}

impl Returned {
    /// Whether an `llvm::Error` holds an error. An LLVM with assertions sets the pointer's lowest bit
    /// until the result has been checked, even on success.
    pub fn is_error(&self) -> bool {
        self.pointer.addr() & !1 != 0
    }
}

/// An `AnalysisKey *`, whose address identifies one of LLVM's analyses.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Key(pub *const c_void);
// SAFETY: a key is only compared, by LLVM, and never read or written.
unsafe impl Send for Key {}
// SAFETY: as above.
unsafe impl Sync for Key {}

macro_rules! symbols {
    (
        required { $($(#[$doc:meta])* $name:ident: $kind:ty = $($symbol:literal)|+;)* }
        optional { $($(#[$maybe_doc:meta])* $maybe:ident: $maybe_kind:ty = $($maybe_symbol:literal)|+;)* }
    ) => {
        pub struct Cxx {
            $($(#[$doc])* pub $name: $kind,)*
            $($(#[$maybe_doc])* pub $maybe: Option<$maybe_kind>,)*
        }

        fn look_up_all() -> Result<Cxx, String> {
            // SAFETY: each entry of the table has the type of its symbols.
            unsafe {
                Ok(Cxx {
                    $($name: look_up(&[$($symbol),+])?,)*
                    $($maybe: look_up(&[$($maybe_symbol),+]).ok(),)*
                })
            }
        }
    };
}

/// `PassBuilder::parsePassPipeline`. It takes the builder, a pass manager and the pipeline's text,
/// and returns an `Error`.
pub type ParsePipeline = unsafe extern "C" fn(Object, *mut Opaque, Slice<u8>) -> Returned;

symbols! {
    required {
        parse_module_pipeline: ParsePipeline =
            c"_ZN4llvm11PassBuilder17parsePassPipelineERNS_11PassManagerINS_6ModuleENS_15AnalysisManagerIS2_JEEEJEEENS_9StringRefE";
        parse_function_pipeline: ParsePipeline =
            c"_ZN4llvm11PassBuilder17parsePassPipelineERNS_11PassManagerINS_8FunctionENS_15AnalysisManagerIS2_JEEEJEEENS_9StringRefE";
        parse_loop_pipeline: ParsePipeline =
            c"_ZN4llvm11PassBuilder17parsePassPipelineERNS_11PassManagerINS_4LoopENS_15AnalysisManagerIS2_JRNS_27LoopStandardAnalysisResultsEEEEJS5_RNS_10LPMUpdaterEEEENS_9StringRefE";
        /// Returns a `PreservedAnalyses`.
        preserved_by_loop_passes: SretFunction =
            c"_ZN4llvm28getLoopPassPreservedAnalysesEv";
        /// Takes the message, and whether to ask the user for a bug report.
        fatal_error: unsafe extern "C" fn(*const c_char, bool) -> ! =
            c"_ZN4llvm18report_fatal_errorEPKcb";

        module_result: unsafe extern "C" fn(Object, Key, LLVMModuleRef) -> Object =
            c"_ZN4llvm15AnalysisManagerINS_6ModuleEJEE13getResultImplEPNS_11AnalysisKeyERS1_";
        function_result: unsafe extern "C" fn(Object, Key, Value) -> Object =
            c"_ZN4llvm15AnalysisManagerINS_8FunctionEJEE13getResultImplEPNS_11AnalysisKeyERS1_";
        invalidate_module: unsafe extern "C" fn(Object, LLVMModuleRef, Object) =
            c"_ZN4llvm15AnalysisManagerINS_6ModuleEJEE10invalidateERS1_RKNS_17PreservedAnalysesE";
        /// The last argument is the function's name, for debug logs.
        clear_function: unsafe extern "C" fn(Object, Value, Slice<u8>) =
            c"_ZN4llvm15AnalysisManagerINS_8FunctionEJEE5clearERS1_NS_9StringRefE";
        /// This analysis's result starts with a pointer to the `FunctionAnalysisManager`.
        function_manager_key: Key =
            c"_ZN4llvm25InnerAnalysisManagerProxyINS_15AnalysisManagerINS_8FunctionEJEEENS_6ModuleEJEE3KeyE";
        frequencies_key: Key = c"_ZN4llvm22BlockFrequencyAnalysis3KeyE";
        probabilities_key: Key = c"_ZN4llvm25BranchProbabilityAnalysis3KeyE";
        loops_key: Key = c"_ZN4llvm12LoopAnalysis3KeyE";
        summary_key: Key = c"_ZN4llvm22ProfileSummaryAnalysis3KeyE";

        block_frequency: unsafe extern "C" fn(Object, Block) -> u64 =
            c"_ZNK4llvm18BlockFrequencyInfo12getBlockFreqEPKNS_10BasicBlockE";
        /// The last argument is `AllowSynthetic`.
        block_count: unsafe extern "C" fn(Object, Block, bool) -> OptionalCount =
            c"_ZNK4llvm18BlockFrequencyInfo20getBlockProfileCountEPKNS_10BasicBlockEb"
            | c"_ZNK4llvm18BlockFrequencyInfo20getBlockProfileCountEPKNS_10BasicBlockE";
        heads_irreducible_loop: unsafe extern "C" fn(Object, Block) -> bool =
            c"_ZN4llvm18BlockFrequencyInfo15isIrrLoopHeaderEPKNS_10BasicBlockE";
        edge_probability: unsafe extern "C" fn(Object, Block, Block) -> u32 =
            c"_ZNK4llvm21BranchProbabilityInfo18getEdgeProbabilityEPKNS_10BasicBlockES3_";
        slot_probability: unsafe extern "C" fn(Object, Block, c_uint) -> u32 =
            c"_ZNK4llvm21BranchProbabilityInfo18getEdgeProbabilityEPKNS_10BasicBlockEj";
        /// From LLVM 21 on, it takes a `unique_ptr` that may hold another summary.
        refresh_summary: unsafe extern "C" fn(Object, *mut usize) =
            c"_ZN4llvm18ProfileSummaryInfo7refreshEOSt10unique_ptrINS_14ProfileSummaryESt14default_deleteIS2_EE"
            | c"_ZN4llvm18ProfileSummaryInfo7refreshEONSt3__110unique_ptrINS_14ProfileSummaryENS1_14default_deleteIS3_EEEE"
            | c"_ZN4llvm18ProfileSummaryInfo7refreshEv";
        is_hot_count: unsafe extern "C" fn(Object, u64) -> bool =
            c"_ZNK4llvm18ProfileSummaryInfo10isHotCountEm";
        is_cold_count: unsafe extern "C" fn(Object, u64) -> bool =
            c"_ZNK4llvm18ProfileSummaryInfo11isColdCountEm";

        innermost_loop: unsafe extern "C" fn(Object, Block) -> Object =
            c"_ZNK4llvm12LoopInfoBaseINS_10BasicBlockENS_4LoopEE10getLoopForEPKS1_";
        loop_blocks: unsafe extern "C" fn(Object) -> Slice<Block> =
            c"_ZNK4llvm8LoopBaseINS_10BasicBlockENS_4LoopEE9getBlocksEv";
        loop_header: unsafe extern "C" fn(Object) -> Block =
            c"_ZNK4llvm8LoopBaseINS_10BasicBlockENS_4LoopEE9getHeaderEv";
        loop_preheader: unsafe extern "C" fn(Object) -> Block =
            c"_ZNK4llvm8LoopBaseINS_10BasicBlockENS_4LoopEE16getLoopPreheaderEv";
        loop_has_dedicated_exits: unsafe extern "C" fn(Object) -> bool =
            c"_ZNK4llvm8LoopBaseINS_10BasicBlockENS_4LoopEE17hasDedicatedExitsEv";
        loop_contains: unsafe extern "C" fn(Object, Block) -> bool =
            c"_ZNK4llvm8LoopBaseINS_10BasicBlockENS_4LoopEE8containsEPKS1_";

        /// Takes a terminator, a successor index, options and a name.
        split_critical_edge: unsafe extern "C" fn(Value, c_uint, *const Opaque, *const u64) -> Block =
            c"_ZN4llvm17SplitCriticalEdgeEPNS_11InstructionEjRKNS_28CriticalEdgeSplittingOptionsERKNS_5TwineE";
        /// Takes a function, whether to skip blocks without phis, and the branch probabilities,
        /// block frequencies and dominator tree to update.
        split_indirect_edges: unsafe extern "C" fn(Value, bool, Object, Object, Object) -> bool =
            c"_ZN4llvm28SplitIndirectBrCriticalEdgesERNS_8FunctionEbPNS_21BranchProbabilityInfoEPNS_18BlockFrequencyInfoEPNS_14DomTreeUpdaterE"
            | c"_ZN4llvm28SplitIndirectBrCriticalEdgesERNS_8FunctionEbPNS_21BranchProbabilityInfoEPNS_18BlockFrequencyInfoE";
        append_to_used: unsafe extern "C" fn(LLVMModuleRef, Slice<Value>) =
            c"_ZN4llvm12appendToUsedERNS_6ModuleENS_8ArrayRefIPNS_11GlobalValueEEE";
        append_to_compiler_used: unsafe extern "C" fn(LLVMModuleRef, Slice<Value>) =
            c"_ZN4llvm20appendToCompilerUsedERNS_6ModuleENS_8ArrayRefIPNS_11GlobalValueEEE";
        /// Takes a function, an optional output for the offending user, and whether to ignore each
        /// of callbacks, assumptions, `llvm.used`, Objective-C's attached calls and calls through a
        /// cast.
        has_address_taken: unsafe extern "C" fn(Value, Object, bool, bool, bool, bool, bool) -> bool =
            c"_ZNK4llvm8Function15hasAddressTakenEPPKNS_4UserEbbbbb"
            | c"_ZNK4llvm8Function15hasAddressTakenEPPKNS_4UserEbbbb";
        strip_constant_offsets: unsafe extern "C" fn(Value) -> Value =
            c"_ZNK4llvm5Value28stripInBoundsConstantOffsetsEv";
        /// Takes a function, a `ValueMap` to fill in, and an optional `ClonedCodeInfo`.
        clone_function: unsafe extern "C" fn(Value, *mut Opaque, Object) -> Value =
            c"_ZN4llvm13CloneFunctionEPNS_8FunctionERNS_8ValueMapIPKNS_5ValueENS_14WeakTrackingVHENS_14ValueMapConfigIS5_NS_3sys10SmartMutexILb0EEEEEEEPNS_14ClonedCodeInfoE";
        /// Also folds branches on constants. Takes optional updaters for the dominator tree and
        /// MemorySSA.
        remove_unreachable_blocks: unsafe extern "C" fn(Value, Object, Object) -> bool =
            c"_ZN4llvm23removeUnreachableBlocksERNS_8FunctionEPNS_14DomTreeUpdaterEPNS_16MemorySSAUpdaterE";
        has_side_effects: unsafe extern "C" fn(Value) -> bool =
            c"_ZNK4llvm11Instruction18mayHaveSideEffectsEv";
        is_musttail: unsafe extern "C" fn(Value) -> bool = c"_ZNK4llvm8CallBase14isMustTailCallEv";
        allows_reassociation: unsafe extern "C" fn(Value) -> bool =
            c"_ZNK4llvm11Instruction15hasAllowReassocEv";
        /// Takes an instruction, the weights from the profile, and `IsFrontend`.
        check_misexpect: unsafe extern "C" fn(Value, Slice<u32>, bool) =
            c"_ZN4llvm9misexpect22checkExpectAnnotationsERKNS_11InstructionENS_8ArrayRefIjEEb"
            | c"_ZN4llvm9misexpect22checkExpectAnnotationsERNS_11InstructionENS_8ArrayRefIjEEb";

        new_canonicalizer: unsafe extern "C" fn(*mut Opaque) =
            c"_ZN4llvm28ItaniumManglingCanonicalizerC1Ev";
        /// Returns an `EquivalenceError`, which is zero on success.
        add_equivalence: unsafe extern "C" fn(*mut Opaque, c_uint, Slice<u8>, Slice<u8>) -> c_uint =
            c"_ZN4llvm28ItaniumManglingCanonicalizer14addEquivalenceENS0_12FragmentKindENS_9StringRefES2_";
        canonicalize: unsafe extern "C" fn(*mut Opaque, Slice<u8>) -> usize =
            c"_ZN4llvm28ItaniumManglingCanonicalizer12canonicalizeENS_9StringRefE";

        /// The older of these C functions take a 32-bit length.
        array_type: unsafe extern "C" fn(LLVMTypeRef, u64) -> LLVMTypeRef =
            c"LLVMArrayType2" | c"LLVMArrayType";
        constant_string: unsafe extern "C" fn(LLVMContextRef, *const u8, usize, LLVMBool) -> Value =
            c"LLVMConstStringInContext2" | c"LLVMConstStringInContext";
        /// Before LLVM 19, debug records are instructions like any other.
        position_before_debug_records: unsafe extern "C" fn(LLVMBuilderRef, Value) =
            c"LLVMPositionBuilderBeforeInstrAndDbgRecords" | c"LLVMPositionBuilderBefore";
    }
    optional {
        /// This and the next six are needed only for our ThinLTO. A statically linked clang may
        /// lack them.
        write_bitcode: unsafe extern "C" fn(LLVMModuleRef) -> LLVMMemoryBufferRef =
            c"LLVMWriteBitcodeToMemoryBuffer";
        /// Takes the bitcode, a context, whether to load metadata lazily, whether this is for
        /// importing, and `ParserCallbacks`. Returns an `Expected`: the module, and then a bit that
        /// is set on an error.
        read_bitcode_lazily: unsafe extern "C" fn(NamedBytes, LLVMContextRef, bool, bool, *mut Opaque) -> Returned =
            c"_ZN4llvm20getLazyBitcodeModuleENS_15MemoryBufferRefERNS_11LLVMContextEbbNS_15ParserCallbacksE";
        /// This and `move_globals` return an `Error`.
        materialize: unsafe extern "C" fn(Value) -> Returned = c"_ZN4llvm11GlobalValue11materializeEv";
        clear_named_metadata: unsafe extern "C" fn(LLVMNamedMDNodeRef) =
            c"_ZN4llvm11NamedMDNode13clearOperandsEv";
        strip_debug_info: unsafe extern "C" fn(LLVMModuleRef) -> bool =
            c"_ZN4llvm14StripDebugInfoERNS_6ModuleE";
        new_mover: unsafe extern "C" fn(*mut Opaque, LLVMModuleRef) = c"_ZN4llvm7IRMoverC1ERNS_6ModuleE";
        /// Takes the mover, the source module, which it destroys, the globals to move, a callback,
        /// and whether this is for importing.
        move_globals: unsafe extern "C" fn(*mut Opaque, *mut LLVMModuleRef, Slice<Value>, *mut Opaque, bool) -> Returned =
            c"_ZN4llvm7IRMover4moveESt10unique_ptrINS_6ModuleESt14default_deleteIS2_EENS_8ArrayRefIPNS_11GlobalValueEEENS_15unique_functionIFvRS7_St8functionIFvSB_EEEEEb"
            | c"_ZN4llvm7IRMover4moveENSt3__110unique_ptrINS_6ModuleENS1_14default_deleteIS3_EEEENS_8ArrayRefIPNS_11GlobalValueEEENS_15unique_functionIFvRS8_NS1_8functionIFvSC_EEEEEEb";

        /// This and the next seven read the variables in debug information. LLVM 22 has them all.
        first_record: unsafe extern "C" fn(Value) -> Object = c"LLVMGetFirstDbgRecord";
        next_record: unsafe extern "C" fn(Object) -> Object = c"LLVMGetNextDbgRecord";
        record_kind: unsafe extern "C" fn(Object) -> u32 = c"LLVMDbgRecordGetKind";
        record_location: unsafe extern "C" fn(Object) -> LLVMMetadataRef = c"LLVMDbgRecordGetDebugLoc";
        record_value: unsafe extern "C" fn(Object, c_uint) -> Value = c"LLVMDbgVariableRecordGetValue";
        record_variable: unsafe extern "C" fn(Object) -> LLVMMetadataRef = c"LLVMDbgVariableRecordGetVariable";
        record_expression: unsafe extern "C" fn(Object) -> LLVMMetadataRef = c"LLVMDbgVariableRecordGetExpression";
        node_tag: unsafe extern "C" fn(LLVMMetadataRef) -> u16 = c"LLVMGetDINodeTag";

        /// Before LLVM 22, cases are operands.
        case_value: unsafe extern "C" fn(Value, c_uint) -> Value = c"LLVMGetSwitchCaseValue";
        /// From LLVM 19 on. Takes a block, an iterator and its flags, a name, and whether the new
        /// block goes before the old one. With assertions the list tracks its sentinel, which makes
        /// the first flag of `node_options` true.
        split_block: unsafe extern "C" fn(Block, Object, usize, *const u64, bool) -> Block =
            c"_ZN4llvm10BasicBlock15splitBasicBlockENS_21ilist_iterator_w_bitsINS_12ilist_detail12node_optionsINS_11InstructionELb0ELb0EvLb1ES0_EELb0ELb0EEERKNS_5TwineE"
            | c"_ZN4llvm10BasicBlock15splitBasicBlockENS_21ilist_iterator_w_bitsINS_12ilist_detail12node_optionsINS_11InstructionELb1ELb0EvLb1ES0_EELb0ELb0EEERKNS_5TwineE"
            | c"_ZN4llvm10BasicBlock15splitBasicBlockENS_21ilist_iterator_w_bitsINS_12ilist_detail12node_optionsINS_11InstructionELb0ELb0EvLb1ES0_EELb0ELb0EEERKNS_5TwineEb"
            | c"_ZN4llvm10BasicBlock15splitBasicBlockENS_21ilist_iterator_w_bitsINS_12ilist_detail12node_optionsINS_11InstructionELb1ELb0EvLb1ES0_EELb0ELb0EEERKNS_5TwineEb";
        /// Before LLVM 19, an iterator has no flags, although LLVM 18 already calls its type
        /// `ilist_iterator_w_bits`.
        split_block_before_19: unsafe extern "C" fn(Block, Object, *const u64, bool) -> Block =
            c"_ZN4llvm10BasicBlock15splitBasicBlockENS_21ilist_iterator_w_bitsINS_12ilist_detail12node_optionsINS_11InstructionELb0ELb0EvLb1EEELb0ELb0EEERKNS_5TwineEb"
            | c"_ZN4llvm10BasicBlock15splitBasicBlockENS_21ilist_iterator_w_bitsINS_12ilist_detail12node_optionsINS_11InstructionELb1ELb0EvLb1EEELb0ELb0EEERKNS_5TwineEb"
            | c"_ZN4llvm10BasicBlock15splitBasicBlockENS_14ilist_iteratorINS_12ilist_detail12node_optionsINS_11InstructionELb0ELb0EvEELb0ELb0EEERKNS_5TwineEb"
            | c"_ZN4llvm10BasicBlock15splitBasicBlockENS_14ilist_iteratorINS_12ilist_detail12node_optionsINS_11InstructionELb1ELb0EvEELb0ELb0EEERKNS_5TwineEb";
    }
}

/// # Safety
/// `T` is a pointer, and the type of each symbol.
unsafe fn look_up<T>(spellings: &[&CStr]) -> Result<T, String> {
    const { assert!(size_of::<T>() == size_of::<Object>()) };
    // SAFETY: the names are C strings.
    let addresses =
        spellings.iter().map(|name| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) });
    let address = addresses.into_iter().find(|address| !address.is_null());
    // SAFETY: the caller's contract.
    let found = address.map(|address| unsafe { std::mem::transmute_copy(&address) });
    found.ok_or_else(|| format!("this LLVM does not export {}", spellings[0].to_string_lossy()))
}

static TABLE: OnceLock<Cxx> = OnceLock::new();

/// Fills the table, or names a symbol that is missing.
pub fn load() -> Result<(), String> {
    let table = look_up_all()?;
    if table.split_block.is_none() && table.split_block_before_19.is_none() {
        return Err("this LLVM does not export a BasicBlock::splitBasicBlock that we know".into());
    }
    TABLE.get_or_init(|| table);
    Ok(())
}

pub fn cxx() -> &'static Cxx {
    TABLE.get().expect("no pass runs before the table is loaded")
}

/// The major version of the LLVM that has loaded us.
pub fn llvm_version() -> u32 {
    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: it only writes the three numbers.
    unsafe { llvm_sys::core::LLVMGetVersion(&mut major, &mut minor, &mut patch) };
    major
}
