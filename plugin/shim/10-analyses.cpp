// LLVM's analyses, which the C API does not offer.

// What a running pass may ask questions of.
struct Analyses {
  Module &TheModule;
  ModuleAnalysisManager &Manager;

  template <typename Analysis> typename Analysis::Result &of(Function &F) {
    auto &Proxy = Manager.getResult<FunctionAnalysisManagerModuleProxy>(TheModule);
    return Proxy.getManager().getResult<Analysis>(F);
  }

  template <typename Analysis> typename Analysis::Result &around(LLVMBasicBlockRef Block) {
    return of<Analysis>(*unwrap(Block)->getParent());
  }

  ProfileSummaryInfo &summary() {
    auto &Summary = Manager.getResult<ProfileSummaryAnalysis>(TheModule);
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

