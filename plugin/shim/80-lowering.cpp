// What building IR needs beyond the C API.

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

bool pgokit_shim_address_is_taken(LLVMValueRef F) { return unwrap<Function>(F)->hasAddressTaken(); }

} // extern "C"

