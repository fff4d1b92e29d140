// Registers the pass with LLVM's pass builder, and hands its remarks to the compiler.

#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/BranchProbabilityInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/Passes/PassBuilder.h>

using namespace llvm;

extern "C" {
// Null, after a message, if the options are wrong.
void *uncast_host(const char *options, size_t size);
bool uncast_host_run(void *host, Function *function);
void uncast_host_dispose(void *host);
}

namespace {

constexpr const char *name = "uncast";

struct Warning final : DiagnosticInfo {
  StringRef text;
  static int kind() {
    static const int own = getNextAvailablePluginDiagnosticKind();
    return own;
  }
  explicit Warning(StringRef text) : DiagnosticInfo(kind(), DS_Warning), text(text) {}
  void print(DiagnosticPrinter &printer) const override { printer << "uncast: " << text; }
};

struct UncastPass : PassInfoMixin<UncastPass> {
  std::shared_ptr<void> host;

  static StringRef name() { return ::name; }

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    if (!uncast_host_run(host.get(), &function))
      return PreservedAnalyses::all();
    // The edges stay, but the two successors of a branch may have changed places.
    return PreservedAnalyses::allInSet<CFGAnalyses>().abandon<BranchProbabilityAnalysis>().abandon<BlockFrequencyAnalysis>();
  }
};

std::optional<UncastPass> make(StringRef options) {
  void *host = uncast_host(options.data(), options.size());
  return host ? std::optional(UncastPass{{}, {host, uncast_host_dispose}}) : std::nullopt;
}

bool parse(StringRef text, FunctionPassManager &passes, ArrayRef<PassBuilder::PipelineElement>) {
  if (!text.consume_front(name) || !(text.empty() || (text.consume_front("<") && text.consume_back(">"))))
    return false;
  auto pass = make(text);
  if (pass)
    passes.addPass(std::move(*pass));
  return pass.has_value();
}

void append(ModulePassManager &passes, OptimizationLevel level) {
  if (level != OptimizationLevel::O0)
    if (auto pass = make("leave-ties"))
      passes.addPass(createModuleToFunctionPassAdaptor(std::move(*pass)));
}

} // namespace

extern "C" {

void uncast_register(PassBuilder &builder) {
  builder.registerPipelineParsingCallback(parse);
  builder.registerOptimizerLastEPCallback(
      [](ModulePassManager &passes, OptimizationLevel level, ThinOrFullLTOPhase) { append(passes, level); });
  builder.registerFullLinkTimeOptimizationLastEPCallback(append);
}

bool uncast_wants_remarks(Function *function) {
  LLVMContext &context = function->getContext();
  return context.getLLVMRemarkStreamer() || context.getDiagHandlerPtr()->isPassedOptRemarkEnabled(name);
}

void uncast_remark(Function *function, DILocation *location, const char *text, size_t size) {
  OptimizationRemark remark(name, "Rewritten", DebugLoc(location), &function->getEntryBlock());
  remark << StringRef(text, size);
  function->getContext().diagnose(remark);
}

void uncast_warn(Function *function, const char *text, size_t size) {
  function->getContext().diagnose(Warning(StringRef(text, size)));
}
}
