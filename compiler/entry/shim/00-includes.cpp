// The shim is the C++ side of the plugin: pipeline set-up, analyses, edge splitting, diagnostics,
// and the calls that differ between LLVM versions. It makes no PGO decision.
//
// The files of this folder are joined in name order and compiled on the user's machine, once for
// each LLVM version. `llvm/src/shim.rs` declares the `pgokit_shim_*` functions.

#include "llvm/Config/llvm-config.h"

#if LLVM_VERSION_MAJOR < 19 || LLVM_VERSION_MAJOR > 22
#error "the pgokit plugin supports LLVM 19 to 22"
#endif

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Transforms/IPO/Inliner.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

#if __has_include("llvm/Plugins/PassPlugin.h")
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

#include <dlfcn.h>

namespace llvm {
// Its header, ProfileData/InstrProf.h, is slow to compile.
std::string getIRPGOFuncName(const Function &, bool InLTO);
} // namespace llvm

using namespace llvm;

// Hands text to the other language, which copies it.
using TextSink = void (*)(void *Receiver, const char *Text, size_t Length);

