// What building IR needs beyond the C API.

#include "llvm/IR/MDBuilder.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

extern "C" {

void pgokit_shim_mark_used(LLVMModuleRef M, LLVMValueRef *Values, size_t Count, bool ByLinker) {
  SmallVector<GlobalValue *> Globals;
  for (LLVMValueRef Value : ArrayRef(Values, Count))
    Globals.push_back(unwrap<GlobalValue>(Value));
  if (ByLinker)
    appendToUsed(*unwrap(M), Globals);
  else
    appendToCompilerUsed(*unwrap(M), Globals);
}

// Gives the terminators of the two arms, which join at `Before`.
void pgokit_shim_branch(LLVMValueRef Condition, LLVMValueRef Before, LLVMValueRef Arms[2]) {
  auto *Join = unwrap<Instruction>(Before);
  BasicBlock *Head = Join->getParent();
  // Outside the entry block, a fixed stack slot would become a dynamic one.
  if (Head->isEntryBlock())
    for (Instruction &Later : make_early_inc_range(make_range(Join->getIterator(), Head->end())))
      if (auto *Slot = dyn_cast<AllocaInst>(&Later); Slot && Slot->isStaticAlloca() && Slot != Join)
        Slot->moveBefore(*Head, Head->begin());
  Instruction *Usual, *Rare;
  MDNode *Weights = MDBuilder(Head->getContext()).createLikelyBranchWeights();
  SplitBlockAndInsertIfThenElse(unwrap(Condition), Join->getIterator(), &Usual, &Rare, Weights);
  Arms[0] = wrap(Usual);
  Arms[1] = wrap(Rare);
}

bool pgokit_shim_address_is_taken(LLVMValueRef F) { return unwrap<Function>(F)->hasAddressTaken(); }

} // extern "C"

