// Registers the pass with LLVM's pass builder, and hands its remarks to the compiler.

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/BranchProbabilityInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Remarks/RemarkStreamer.h>
#include <llvm/Support/CommandLine.h>

#include "widening.h"

using namespace llvm;

extern "C" {
// Null, with a message in `error`, if the options are wrong.
void *uncast_host(const char *options, size_t size, std::string *error);
bool uncast_host_run(void *host, Function *function);
void uncast_host_dispose(void *host);
}

// `../mod.rs` describes these two.
struct Readers {
  bool passed, missed, record;
};

struct Text {
  const char *bytes;
  size_t size;
  operator StringRef() const { return {bytes, size}; }
};

namespace {

constexpr const char *name = "uncast";

// Unlike the environment, the command line is seen by ccache and by build systems that track flags.
cl::list<std::string> command_line("uncast-option", cl::desc("An option of the uncast pass"), cl::value_desc("option"));

struct Warning final : DiagnosticInfo {
  std::string text;
  static int kind() {
    static const int own = getNextAvailablePluginDiagnosticKind();
    return own;
  }
  explicit Warning(std::string text) : DiagnosticInfo(kind(), DS_Warning), text(text) {}
  void print(DiagnosticPrinter &printer) const override { printer << text; }
};

struct UncastPass : PassInfoMixin<UncastPass> {
  std::shared_ptr<void> host;

  static StringRef name() { return ::name; }

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    size_t blocks = function.size();
    if (!uncast_host_run(host.get(), &function))
      return PreservedAnalyses::all();
    if (function.size() != blocks)
      return PreservedAnalyses::none();
    // The edges stay, but the two successors of a branch may have changed places.
    auto preserved = PreservedAnalyses::allInSet<CFGAnalyses>();
    preserved.abandon<BranchProbabilityAnalysis>();
    preserved.abandon<BlockFrequencyAnalysis>();
    return preserved;
  }
};

// Stands in for the pass when its options are wrong. The compiler's own diagnostics, which `-Werror` promotes, can only
// be reached from a running pass.
struct WrongOptions : PassInfoMixin<WrongOptions> {
  std::string error;

  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    module.getContext().diagnose(Warning("uncast is off: " + error));
    return PreservedAnalyses::all();
  }
};

std::optional<UncastPass> make(StringRef own, std::string &error) {
  std::string options = join(command_line.begin(), command_line.end(), ";") + ";" + own.str();
  void *host = uncast_host(options.data(), options.size(), &error);
  return host ? std::optional(UncastPass{{}, {host, uncast_host_dispose}}) : std::nullopt;
}

bool parse(StringRef text, FunctionPassManager &passes, ArrayRef<PassBuilder::PipelineElement>) {
  if (!text.consume_front(name) || !(text.empty() || (text.consume_front("<") && text.consume_back(">"))))
    return false;
  std::string error;
  auto pass = make(text, error);
  if (pass)
    passes.addPass(std::move(*pass));
  else
    errs() << "warning: uncast is off: " << error << "\n";
  return pass.has_value();
}

// Puts the pass into the compiler's own pipelines.
class Pipeline {
  // Made before the vectorizer, so that what its trials find need not be searched again.
  std::optional<UncastPass> early;

  static bool is_for_speed(OptimizationLevel level) {
    return level.getSpeedupLevel() > 1 && !level.isOptimizingForSize();
  }

  static std::optional<UncastPass> make_for(OptimizationLevel level, std::string &error) {
    return make(is_for_speed(level) ? "leave-ties;default-cost=throughput" : "leave-ties;default-cost=size", error);
  }

public:
  void before_vectorizer(FunctionPassManager &passes, OptimizationLevel level, PassBuilder &builder) {
    std::string error;
    early = is_for_speed(level) ? make_for(level, error) : std::nullopt;
    if (early)
      passes.addPass(widening::Pass(early->host, builder));
  }

  void last(ModulePassManager &passes, OptimizationLevel level) {
    if (level == OptimizationLevel::O0)
      return;
    std::string error;
    if (auto pass = early ? std::exchange(early, std::nullopt) : make_for(level, error))
      passes.addPass(createModuleToFunctionPassAdaptor(std::move(*pass)));
    else
      passes.addPass(WrongOptions{{}, error});
  }
};

} // namespace

extern "C" {

void uncast_register(PassBuilder &builder) {
  builder.registerPipelineParsingCallback(parse);
  auto pipeline = std::make_shared<Pipeline>();
  auto last = [pipeline](ModulePassManager &passes, OptimizationLevel level, auto...) {
    pipeline->last(passes, level);
  };
  builder.registerVectorizerStartEPCallback([pipeline, &builder](FunctionPassManager &passes, OptimizationLevel level) {
    pipeline->before_vectorizer(passes, level, builder);
  });
  // A compiler adds its sanitizers at the last extension point too, but only after it has loaded the plugins. The pass
  // must follow them, or it would change what they see, and DataFlowSanitizer leaves no mark by which to tell that it
  // is to come. So the pass joins that point only while the pipeline is being built. From LLVM 20 on, these callbacks
  // are also told the phase of link-time optimization.
  builder.registerOptimizerEarlyEPCallback([&builder, last, has_joined = false](auto &&...) mutable {
    if (!std::exchange(has_joined, true))
      builder.registerOptimizerLastEPCallback(last);
  });
  builder.registerFullLinkTimeOptimizationLastEPCallback(last);
}

void uncast_readers(Function *function, Readers *readers) {
  LLVMContext &context = function->getContext();
  const DiagnosticHandler *handler = context.getDiagHandlerPtr();
  *readers = {handler->isPassedOptRemarkEnabled(name), handler->isMissedOptRemarkEnabled(name),
              context.getLLVMRemarkStreamer() && context.getMainRemarkStreamer()->matchesFilter(name)};
}

// `texts` are the message, and then the name and the value of each argument that only a record shows.
void uncast_remark(Function *function, DILocation *place, bool is_passed, const Text *texts, size_t count) {
  auto emit = [&](DiagnosticInfoOptimizationBase &&remark) {
    remark.insert(StringRef(texts[0]));
    remark.insert(DiagnosticInfoOptimizationBase::setExtraArgs());
    for (size_t at = 1; at < count; at += 2)
      remark.insert(DiagnosticInfoOptimizationBase::Argument(StringRef(texts[at]), StringRef(texts[at + 1])));
    function->getContext().diagnose(remark);
  };
  if (is_passed)
    emit(OptimizationRemark(name, "Rewritten", DebugLoc(place), &function->getEntryBlock()));
  else
    emit(OptimizationRemarkMissed(name, "Unchanged", DebugLoc(place), &function->getEntryBlock()));
}

void uncast_warn(Function *function, const char *text, size_t size) {
  function->getContext().diagnose(Warning("uncast: " + std::string(text, size)));
}

void uncast_assign(std::string *string, const char *text, size_t size) { string->assign(text, size); }
}
