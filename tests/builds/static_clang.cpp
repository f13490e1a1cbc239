// The least that makes a clang of Debian's static libraries. Like the clang of LLVM's own releases,
// it holds only the objects that it needs, and exports their symbols.
#include "clang/Driver/Compilation.h"
#include "clang/Driver/Driver.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/FrontendTool/Utils.h"
#include "llvm/Passes/PassPlugin.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"

// Debian's libraries expect Polly, which is packaged apart.
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "none", "", [](llvm::PassBuilder &) {}};
}

int main(int count, const char **words) {
  llvm::ArrayRef<const char *> all(words, count);
  auto *options = new clang::DiagnosticOptions;
  clang::DiagnosticsEngine diagnostics(new clang::DiagnosticIDs, options,
                                       new clang::TextDiagnosticPrinter(llvm::errs(), options));
  if (count > 1 && llvm::StringRef(words[1]) == "-cc1") {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    llvm::InitializeNativeTargetAsmParser();
    clang::CompilerInstance compiler;
    if (!clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), all.drop_front(2), diagnostics))
      return 1;
    compiler.createDiagnostics();
    return !clang::ExecuteCompilerInvocation(&compiler);
  }
  std::string self = llvm::sys::fs::getMainExecutable(words[0], nullptr);
  clang::driver::Driver driver(self, llvm::sys::getDefaultTargetTriple(), diagnostics);
  llvm::SmallVector<std::pair<int, const clang::driver::Command *>> failed;
  return driver.ExecuteCompilation(*driver.BuildCompilation(all), failed) || !failed.empty();
}
