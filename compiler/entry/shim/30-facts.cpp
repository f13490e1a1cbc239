// Profile metadata, debug locations and the call graph, which the C API reads badly or not at all.

#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/ProfDataUtils.h"

extern "C" {

// Sends the weights as their bytes.
void pgokit_shim_weights(LLVMValueRef Value, TextSink Sink, void *Receiver) {
  SmallVector<uint32_t> Weights;
  if (extractBranchWeights(*unwrap<Instruction>(Value), Weights))
    Sink(Receiver, reinterpret_cast<const char *>(Weights.data()), Weights.size_in_bytes());
}

bool pgokit_shim_entry_count(LLVMValueRef Value, uint64_t *Count) {
  auto Found = unwrap<Function>(Value)->getEntryCount();
  *Count = Found ? Found->getCount() : 0;
  return Found.has_value();
}

// For inlined code, the line of the outermost call.
unsigned pgokit_shim_own_line(LLVMValueRef Value) {
  const DILocation *Place = unwrap<Instruction>(Value)->getDebugLoc();
  while (Place && Place->getInlinedAt())
    Place = Place->getInlinedAt();
  return Place ? Place->getLine() : 0;
}

bool pgokit_shim_call_has_attribute(LLVMValueRef Value, const char *Name, size_t Length) {
  auto *Call = dyn_cast<CallBase>(unwrap(Value));
  auto Kind = Attribute::getAttrKindFromName(StringRef(Name, Length));
  return Call && Kind != Attribute::None && Call->hasFnAttr(Kind);
}

bool pgokit_shim_is_dynamic_alloca(LLVMValueRef Value) {
  auto *Slot = dyn_cast<AllocaInst>(unwrap(Value));
  return Slot && !Slot->isStaticAlloca();
}

// Sends the bytes of the definitions' pointers, callees first, with a null after each component.
void pgokit_shim_call_components(LLVMModuleRef M, TextSink Sink, void *Receiver) {
  CallGraph Graph(*unwrap(M));
  // The search starts from callers outside the module, which reach no unused local function.
  for (Function &F : *unwrap(M))
    Graph.getExternalCallingNode()->addCalledFunction(nullptr, Graph[&F]);
  std::vector<Function *> Order;
  for (auto Component = scc_begin(&Graph); !Component.isAtEnd(); ++Component) {
    for (CallGraphNode *Node : *Component)
      if (Node->getFunction() && !Node->getFunction()->isDeclaration())
        Order.push_back(Node->getFunction());
    Order.push_back(nullptr);
  }
  Sink(Receiver, reinterpret_cast<const char *>(Order.data()), Order.size() * sizeof(Function *));
}

} // extern "C"

