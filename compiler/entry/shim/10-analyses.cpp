// LLVM's analyses, which the C API does not offer.

// Defined in `llvm/src/exports.rs`.
extern "C" void pgokit_drop_results(void *);

// Holds the results of all analyses written in Rust, so that LLVM decides how long they last.
struct RustAnalyses : AnalysisInfoMixin<RustAnalyses> {
  struct Result {
    std::unique_ptr<void *, void (*)(void **)> Slot;
  };
  static inline AnalysisKey Key;

  Result run(Module &, ModuleAnalysisManager &) {
    auto Drop = [](void **Slot) {
      if (*Slot)
        pgokit_drop_results(*Slot);
      delete Slot;
    };
    return {{new void *(nullptr), Drop}};
  }
};

// What a running pass may ask questions of.
struct Analyses {
  Module &TheModule;
  // Null where LLVM gives a pass of that kind no such manager. We then compute results afresh.
  ModuleAnalysisManager *OfModule = nullptr;
  FunctionAnalysisManager *OfFunctions = nullptr;
  std::unique_ptr<FunctionAnalysisManager> OwnManager = nullptr;
  std::optional<ProfileSummaryInfo> OwnSummary = std::nullopt;

  template <typename Analysis> typename Analysis::Result &of(Function &F) {
    if (!OfFunctions) {
      OwnManager = std::make_unique<FunctionAnalysisManager>();
      OfFunctions = OwnManager.get();
      PassBuilder().registerFunctionAnalyses(*OfFunctions);
    }
    return OfFunctions->getResult<Analysis>(F);
  }

  template <typename Analysis> typename Analysis::Result &around(LLVMBasicBlockRef Block) {
    return of<Analysis>(*unwrap(Block)->getParent());
  }

  ProfileSummaryInfo &summary() {
    if (!OfModule)
      return OwnSummary.emplace(TheModule);
    auto &Summary = OfModule->getResult<ProfileSummaryAnalysis>(TheModule);
    // The result may date from before the module had a summary.
    if (!Summary.hasProfileSummary())
      Summary.refresh();
    return Summary;
  }
};

extern "C" {

uint64_t pgokit_shim_block_frequency(Analyses *A, LLVMBasicBlockRef Block) {
  return A->around<BlockFrequencyAnalysis>(Block).getBlockFreq(unwrap(Block)).getFrequency();
}

uint32_t pgokit_shim_edge_probability(Analyses *A, LLVMBasicBlockRef From, LLVMBasicBlockRef To) {
  auto &Probabilities = A->around<BranchProbabilityAnalysis>(From);
  return Probabilities.getEdgeProbability(unwrap(From), unwrap(To)).getNumerator();
}

uint32_t pgokit_shim_slot_probability(Analyses *A, LLVMBasicBlockRef From, unsigned Slot) {
  auto &Probabilities = A->around<BranchProbabilityAnalysis>(From);
  return Probabilities.getEdgeProbability(unwrap(From), Slot).getNumerator();
}

void **pgokit_shim_results(Analyses *A) {
  if (!A->OfModule)
    return nullptr;
  A->OfModule->registerPass([] { return RustAnalyses(); });
  return A->OfModule->getResult<RustAnalyses>(A->TheModule).Slot.get();
}

bool pgokit_shim_heads_irreducible_loop(Analyses *A, LLVMBasicBlockRef Block) {
  return A->around<BlockFrequencyAnalysis>(Block).isIrrLoopHeader(unwrap(Block));
}

bool pgokit_shim_enters_loop(Analyses *A, LLVMBasicBlockRef From, LLVMBasicBlockRef To) {
  Loop *Entered = A->around<LoopAnalysis>(From).getLoopFor(unwrap(To));
  return Entered && Entered->getHeader() == unwrap(To) && !Entered->contains(unwrap(From));
}

bool pgokit_shim_compares_memory(Analyses *A, LLVMValueRef Value) {
  auto *Call = dyn_cast<CallInst>(unwrap(Value));
  LibFunc Known;
  return Call && A->of<TargetLibraryAnalysis>(*Call->getFunction()).getLibFunc(*Call, Known) &&
         (Known == LibFunc_memcmp || Known == LibFunc_bcmp);
}

LLVMBasicBlockRef pgokit_shim_loop_block(Loop *L, size_t Index) {
  return Index < L->getNumBlocks() ? wrap(L->getBlocks()[Index]) : nullptr;
}

LLVMBasicBlockRef pgokit_shim_loop_preheader(Loop *L) {
  return L->hasDedicatedExits() ? wrap(L->getLoopPreheader()) : nullptr;
}

void pgokit_shim_refresh_summary(Analyses *A) { A->summary(); }

bool pgokit_shim_is_hot_count(Analyses *A, uint64_t Count) {
  return A->summary().isHotCount(Count);
}

bool pgokit_shim_is_cold_count(Analyses *A, uint64_t Count) {
  return A->summary().isColdCount(Count);
}

// Computed afresh, since the caller has just changed the weights.
double pgokit_shim_implied_block_total(LLVMValueRef Value) {
  Function &F = *unwrap<Function>(Value);
  DominatorTree Dominators(F);
  LoopInfo Loops(Dominators);
  BranchProbabilityInfo Probabilities(F, Loops, nullptr, &Dominators);
  BlockFrequencyInfo Frequencies(F, Probabilities, Loops);
  double Total = 0;
  for (BasicBlock &Block : F)
    Total += Frequencies.getBlockProfileCount(&Block).value_or(0);
  return Total;
}

} // extern "C"

