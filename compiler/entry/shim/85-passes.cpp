// Presents a Rust pass to the pass manager of its kind.

// Defined in `llvm/src/exports.rs`.
extern "C" {
const void *pgokit_find_pass(unsigned Unit, const char *Name, size_t Length);
bool pgokit_run_pass(const void *Pass, void *Unit, LLVMModuleRef, Analyses *);
}

namespace {

// Mirrors `Unit` in `llvm/src/registry.rs`.
enum Unit : unsigned { OfModule, OfLoop };

template <typename Kind> struct PgokitPass : PassInfoMixin<Kind> {
  const void *Pass;
  std::string Name;

  PreservedAnalyses call(void *Unit, Analyses A, PreservedAnalyses IfChanged) {
    return pgokit_run_pass(Pass, Unit, wrap(&A.TheModule), &A) ? PreservedAnalyses::all()
                                                               : IfChanged;
  }

  void printPipeline(raw_ostream &Out, function_ref<StringRef(StringRef)>) { Out << Name; }
  static bool isRequired() { return true; }
};

struct PgokitModulePass : PgokitPass<PgokitModulePass> {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &Manager) {
    auto &Functions = Manager.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    return call(&M, {M, &Manager, &Functions}, PreservedAnalyses::none());
  }
};

struct PgokitLoopPass : PgokitPass<PgokitLoopPass> {
  PreservedAnalyses run(Loop &L, LoopAnalysisManager &, LoopStandardAnalysisResults &,
                        LPMUpdater &) {
    return call(&L, {*L.getHeader()->getModule()}, getLoopPassPreservedAnalyses());
  }
};

template <typename Adaptor, typename Manager> void offer(PassBuilder &Builder, Unit Kind) {
  Builder.registerPipelineParsingCallback(
      [Kind](StringRef Name, Manager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        Adaptor Found;
        Found.Pass = pgokit_find_pass(Kind, Name.data(), Name.size());
        Found.Name = Name;
        if (!Found.Pass)
          return false;
        Passes.addPass(std::move(Found));
        return true;
      });
}

void offerPassesByName(PassBuilder &Builder) {
  offer<PgokitModulePass, ModulePassManager>(Builder, OfModule);
  offer<PgokitLoopPass, LoopPassManager>(Builder, OfLoop);
}

} // namespace

