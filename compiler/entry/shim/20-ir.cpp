// Questions about IR and changes to it that the C API lacks in some supported version.

extern "C" {

LLVMBasicBlockRef pgokit_shim_split_edge(LLVMBasicBlockRef From, unsigned Successor) {
  Instruction *Terminator = unwrap(From)->getTerminator();
  if (Successor >= Terminator->getNumSuccessors() || isa<IndirectBrInst>(Terminator))
    return nullptr;
  return wrap(SplitCriticalEdge(Terminator, Successor));
}

void pgokit_shim_split_indirect_edges(Analyses *A, LLVMValueRef Value) {
  Function &F = *unwrap<Function>(Value);
  SplitIndirectBrCriticalEdges(F, /*IgnoreBlocksWithoutPHI=*/false,
                               &A->of<BranchProbabilityAnalysis>(F),
                               &A->of<BlockFrequencyAnalysis>(F));
}

LLVMValueRef pgokit_shim_first_insertion_point(LLVMBasicBlockRef Block) {
  auto Point = unwrap(Block)->getFirstInsertionPt();
  return Point == unwrap(Block)->end() ? nullptr : wrap(&*Point);
}

LLVMValueRef pgokit_shim_case_value(LLVMValueRef Value, unsigned Successor) {
  auto *Switch = dyn_cast<SwitchInst>(unwrap(Value));
  if (!Switch || Successor == 0 || Successor > Switch->getNumCases())
    return nullptr;
  return wrap((Switch->case_begin() + (Successor - 1))->getCaseValue());
}

LLVMValueRef pgokit_shim_constant_base(LLVMValueRef Pointer, uint64_t *Bytes) {
  auto *Step = dyn_cast<GEPOperator>(unwrap(Pointer));
  auto *Base = Step ? dyn_cast<GlobalValue>(Step->getPointerOperand()) : nullptr;
  APInt Offset(64, 0);
  if (!Base || !Step->accumulateConstantOffset(Base->getParent()->getDataLayout(), Offset))
    return Pointer;
  *Bytes = Offset.getZExtValue();
  return wrap(Base);
}

// LLVM's own spelling, because indirect-call promotion finds its targets by it.
void pgokit_shim_profile_name(LLVMValueRef Value, TextSink Sink, void *Receiver) {
  std::string Name = getIRPGOFuncName(*unwrap<Function>(Value), /*InLTO=*/false);
  Sink(Receiver, Name.data(), Name.size());
}

// The one kind of diagnostic that clang, opt and rustc all treat as an error.
void pgokit_shim_report_error(LLVMModuleRef M, const char *Text, size_t Length) {
  std::string Message(Text, Length);
  unwrap(M)->getContext().diagnose(DiagnosticInfoInlineAsm(uint64_t(0), Message, DS_Error));
}

} // extern "C"

