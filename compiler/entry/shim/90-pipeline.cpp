// Puts the Rust passes into the default pipelines.

// Defined in `llvm/src/exports.rs`.
extern "C" {
void pgokit_load(const char *PluginPath);
void pgokit_pipeline_at(unsigned Point, unsigned Level, TextSink, void *Receiver);
bool pgokit_applies_profile();
}

namespace {

// Mirrors `Point` in `llvm/src/registry.rs`.
enum Point : unsigned { Profiling, AfterLibraryCalls, Last, LateLoops, BeforeThinLink };

// Mirrors the bits of `Levels` in the same file: O0 to O3, then Os and Oz.
unsigned levelNumber(OptimizationLevel Level) {
  return Level.getSizeLevel() ? 3 + Level.getSizeLevel() : Level.getSpeedupLevel();
}

template <typename T> cl::opt<T> *findOption(StringRef Name) {
  return static_cast<cl::opt<T> *>(cl::getRegisteredOptions().lookup(Name));
}

template <typename T> T optionValue(StringRef Name, T Default) {
  auto *Option = findOption<T>(Name);
  return Option ? Option->getValue() : Default;
}

struct RaiseFlag : PassInfoMixin<RaiseFlag> {
  std::shared_ptr<bool> Flag;

  PreservedAnalyses run(Module &, ModuleAnalysisManager &) {
    *Flag = true;
    return PreservedAnalyses::all();
  }

  void printPipeline(raw_ostream &Out, function_ref<StringRef(StringRef)>) { Out << "no-op-module"; }
};

// Follows one pass builder through the default pipelines that it builds.
//
// No extension point sits where stock instruments: after the global clean-up, and before the
// inliners. But the early-simplification point hands out the module pipeline under construction,
// and the next peephole point falls inside that clean-up, in the same call of the builder. So we
// keep the pipeline from the one, and in the other finish the clean-up and append our passes.
class PipelineFollower {
  PassBuilder &Builder;
  // The start point does not fire after a ThinLTO link, when profiling must not run again.
  bool BeforeLink = false;
  ModulePassManager *OpenPipeline = nullptr;
  unsigned PeepholesSeen = 0;

  static constexpr const char *SimplifyCfg = "simplifycfg<switch-range-to-icmp>";

  template <typename Passes> void append(Passes &To, StringRef Pipeline) {
    if (Pipeline.empty())
      return;
    if (Error Failure = Builder.parsePassPipeline(To, Pipeline))
      report_fatal_error("pgokit: " + Twine(toString(std::move(Failure))), false);
  }

  static std::string pipelineAt(Point Where, OptimizationLevel Level) {
    std::string Pipeline;
    TextSink Assign = [](void *To, const char *Text, size_t Length) {
      static_cast<std::string *>(To)->assign(Text, Length);
    };
    pgokit_pipeline_at(Where, levelNumber(Level), Assign, &Pipeline);
    return Pipeline;
  }

  // Hashes and counters equal stock's only if the IR does, so this is stock's early inliner.
  void appendEarlyInliner(ModulePassManager &To, OptimizationLevel Level) {
    if (optionValue("disable-preinline", false))
      return;
    InlineParams Limits;
    Limits.DefaultThreshold = optionValue("preinline-threshold", 75);
    Limits.HintThreshold = Level.isOptimizingForSize() ? Limits.DefaultThreshold : 325;
    Limits.EnableDeferral = false;
    ModuleInlinerWrapperPass Inliner(Limits, /*MandatoryFirst=*/true,
                                     {ThinOrFullLTOPhase::None, InlinePass::EarlyInliner});
    append(Inliner.getPM(), std::string("function<eager-inv>(sroa<modify-cfg>,early-cse,") +
                                SimplifyCfg + ",instcombine<no-verify-fixpoint>)");
    To.addPass(std::move(Inliner));
    append(To, "globaldce");
  }

  // The builder will still add the clean-up's last pass, which would now run a second time.
  void skipRestOfCleanUp() {
    PassInstrumentationCallbacks *Callbacks = Builder.getPassInstrumentationCallbacks();
    if (!Callbacks)
      return;
    auto Skipping = std::make_shared<bool>(false);
    OpenPipeline->addPass(RaiseFlag{{}, Skipping});
    Callbacks->registerShouldRunOptionalPassCallback([Skipping](StringRef Name, Any) {
      return !*Skipping || Name != "SimplifyCFGPass";
    });
    Callbacks->registerAfterPassCallback([Skipping](StringRef Name, Any, const auto &) {
      *Skipping = *Skipping && Name != "ModuleToFunctionPassAdaptor";
    });
  }

  void appendProfiling(FunctionPassManager &CleanUp, OptimizationLevel Level) {
    std::string Pipeline = pipelineAt(Profiling, Level);
    if (Pipeline.empty())
      return;
    FunctionPassManager Finished = std::exchange(CleanUp, FunctionPassManager());
    append(Finished, SimplifyCfg);
    OpenPipeline->addPass(createModuleToFunctionPassAdaptor(std::move(Finished), true));
    appendEarlyInliner(*OpenPipeline, Level);
    append(*OpenPipeline, Pipeline);
    skipRestOfCleanUp();
  }

public:
  explicit PipelineFollower(PassBuilder &Builder) : Builder(Builder) {}

  void atStart() { BeforeLink = true; }

  void atEarlySimplification(ModulePassManager &Passes, OptimizationLevel Level) {
    PeepholesSeen = 0;
    if (!std::exchange(BeforeLink, false))
      return;
    if (Level == OptimizationLevel::O0)
      append(Passes, pipelineAt(Profiling, Level));
    else
      OpenPipeline = &Passes;
  }

  void atPeephole(FunctionPassManager &Passes, OptimizationLevel Level) {
    if (OpenPipeline)
      appendProfiling(Passes, Level);
    OpenPipeline = nullptr;
    if (++PeepholesSeen == 2)
      append(Passes, pipelineAt(AfterLibraryCalls, Level));
  }

  void atLateLoops(LoopPassManager &Passes, OptimizationLevel Level) {
    append(Passes, pipelineAt(LateLoops, Level));
  }

  void atEnd(ModulePassManager &Passes, OptimizationLevel Level,
             ThinOrFullLTOPhase Phase = ThinOrFullLTOPhase::None) {
    bool IsBeforeLink = Phase == ThinOrFullLTOPhase::ThinLTOPreLink;
    append(Passes, pipelineAt(IsBeforeLink ? BeforeThinLink : Last, Level));
  }
};

bool loadOnce() {
  // The settings lie beside the path that we were loaded by, which may be a link.
  Dl_info Self{};
  dladdr(reinterpret_cast<void *>(&loadOnce), &Self);
  pgokit_load(Self.dli_fname ? Self.dli_fname : "");
  // The pass builder turns this on whenever it knows of a profile, and it does not know of ours.
  auto *Deferral = findOption<bool>("inline-deferral");
  if (pgokit_applies_profile() && Deferral && !Deferral->getNumOccurrences())
    Deferral->setValue(optionValue("enable-npm-pgo-inline-deferral", true));
  return true;
}

void registerCallbacks(PassBuilder &Builder) {
  [[maybe_unused]] static bool Loaded = loadOnce();
  offerPassesByName(Builder);
  // From LLVM 20 on, some points also pass the LTO phase.
  auto Follower = std::make_shared<PipelineFollower>(Builder);
  Builder.registerPipelineStartEPCallback([Follower](auto &, auto...) { Follower->atStart(); });
  Builder.registerPipelineEarlySimplificationEPCallback(
      [Follower](ModulePassManager &Passes, OptimizationLevel Level, auto...) {
        Follower->atEarlySimplification(Passes, Level);
      });
  Builder.registerPeepholeEPCallback(
      [Follower](FunctionPassManager &Passes, OptimizationLevel Level) {
        Follower->atPeephole(Passes, Level);
      });
  Builder.registerLateLoopOptimizationsEPCallback(
      [Follower](LoopPassManager &Passes, OptimizationLevel Level) {
        Follower->atLateLoops(Passes, Level);
      });
  Builder.registerOptimizerLastEPCallback(
      [Follower](ModulePassManager &Passes, OptimizationLevel Level, auto... Phase) {
        Follower->atEnd(Passes, Level, Phase...);
      });
}

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "pgokit", LLVM_VERSION_STRING, registerCallbacks};
}
