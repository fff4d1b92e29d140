// Compiles copies with as much of the target's back end as decides their speed, and with no trace in the compiler.

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/IR/PrintPasses.h>
#include <llvm/IR/Verifier.h>
#include <llvm/PassInfo.h>
#include <llvm/Target/TargetMachine.h>
#include <mutex>

#include "judge.h"

namespace judge {
namespace {

// The passes that lower what instruction selection cannot take, choose instructions, or decide what is spilled. The
// others do the same to both versions, or work on control flow, which a copy only mimics.
constexpr StringLiteral kept_passes[] = {
    "pre-isel-intrinsic-lowering", "expand-ir-insts", "expand-fp", "expand-large-div-rem", "expand-large-fp-convert",
    "scalarize-masked-mem-intrin", "expand-reductions", "interleaved-access", "x86-partial-reduction",
    "type-promotion", "codegenprepare", "x86-isel", "aarch64-isel", "finalize-isel", "dead-mi-elimination",
    "machine-combiner", "early-machinelicm", "machine-cse", "peephole-opt", "aarch64-mi-peephole-opt", "lrshrink",
    "x86-flags-copy-lowering", "processimpdefs", "unreachable-mbb-elimination", "livevars", "phi-node-elimination",
    "twoaddressinstruction", "register-coalescer", "rename-independent-subregs", "machine-scheduler", "greedy",
    "virtregrewriter",
};

// Takes the back end's passes as it would run them, and keeps those above.
struct Filter final : legacy::PassManagerBase {
  legacy::PassManager passes;
  bool selects = false, allocates = false;

  void add(Pass *pass) override {
    const PassInfo *info = Pass::lookupPassInfo(pass->getPassID());
    StringRef name = info ? info->getPassArgument() : "";
    if (!pass->getAsImmutablePass() && (allocates || !is_contained(kept_passes, name))) {
      delete pass;
      return;
    }
    selects |= name == "x86-isel" || name == "aarch64-isel";
    allocates |= name == "virtregrewriter";
    passes.add(pass);
  }
};

struct MeterPass final : MachineFunctionPass {
  static inline char ID;
  std::optional<Reading> &reading;

  explicit MeterPass(std::optional<Reading> &reading) : MachineFunctionPass(ID), reading(reading) {}

  bool runOnMachineFunction(MachineFunction &function) override {
    reading = measure(function);
    return false;
  }
};

// LLVM's own handler prints remarks, and exits on an error.
struct Silence final : DiagnosticHandler {
  bool &has_failed;

  explicit Silence(bool &has_failed) : has_failed(has_failed) {}

  bool handleDiagnostics(const DiagnosticInfo &info) override {
    has_failed |= info.getSeverity() == DS_Error;
    return true;
  }
  bool isAnalysisRemarkEnabled(StringRef) const override { return false; }
  bool isMissedOptRemarkEnabled(StringRef) const override { return false; }
  bool isPassedOptRemarkEnabled(StringRef) const override { return false; }
  bool isAnyRemarkEnabled() const override { return false; }
};

// While it lives, the options that print or time every pass are off. They are global, so one is written only if it is
// on, which it is only when somebody debugs the compiler.
class Unobserved {
  SmallVector<std::function<void()>> restorers;
  std::unique_lock<std::mutex> lock;

  template <class T> void clear(T &setting) {
    if (setting != T())
      restorers.push_back([&setting, old = std::exchange(setting, T())] { setting = old; });
  }

public:
  Unobserved() {
    static std::mutex mutex;
    lock = std::unique_lock(mutex);
    auto &options = cl::getRegisteredOptions();
    for (StringRef name : {"print-before-all", "print-after-all"})
      if (cl::Option *option = options.lookup(name))
        clear(static_cast<cl::opt<bool> *>(option)->getValue());
    for (StringRef name : {"print-before", "print-after"})
      if (cl::Option *option = options.lookup(name))
        clear(*&*static_cast<cl::list<std::string> *>(option));
    clear(PrintChanged.getValue());
    clear(TimePassesIsEnabled);
    if (restorers.empty())
      lock.unlock();
  }

  ~Unobserved() {
    for (auto &restore : restorers)
      restore();
  }
};

} // namespace

class Judge {
  TargetMachine &machine;
  // Keeps these passes out of the count of `-opt-bisect-limit`.
  OptPassGate gate;
  LLVMContext context;
  bool has_failed = false;
  std::optional<Reading> reading;
  // Setting the passes up takes as long as compiling a short loop.
  Filter filter;
  // By the attributes and the text of a copy. Inlined and unrolled code repeats, and so does the unchanged version.
  StringMap<std::optional<Reading>> known;

  std::optional<Reading> compile(Module &module, Function &function) {
    if (verifyFunction(function))
      return std::nullopt;
    Unobserved unobserved;
    reading.reset();
    has_failed = false;
    filter.passes.run(module);
    return has_failed ? std::nullopt : reading;
  }

public:
  explicit Judge(TargetMachine &machine) : machine(machine) {
    context.setOptPassGate(gate);
    context.setDiagnosticHandler(std::make_unique<Silence>(has_failed));
  }

  // False if the compiler's options cut the pipeline short, or choose another instruction selector than the usual one.
  bool set_up() {
    if (TargetPassConfig::hasLimitedCodeGenPipeline())
      return false;
#if LLVM_VERSION_MAJOR >= 20
    TargetMachine *generator = &machine;
#else
    auto *generator = static_cast<LLVMTargetMachine *>(&machine);
#endif
    Unobserved unobserved;
    TargetPassConfig *pipeline = generator->createPassConfig(filter);
    pipeline->setDisableVerify(true);
    filter.add(new TargetLibraryInfoWrapperPass(machine.getTargetTriple()));
    filter.add(createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
    filter.add(pipeline);
    filter.add(new MachineModuleInfoWrapperPass(generator));
    if (pipeline->addISelPasses() || machine.Options.EnableGlobalISel || machine.Options.EnableFastISel)
      return false;
    pipeline->addMachinePasses();
    pipeline->setInitialized();
    filter.passes.add(new MeterPass(reading));
    filter.passes.add(createFreeMachineFunctionPass());
    return filter.selects && filter.allocates;
  }

  // `attributes` has a line `name=value` for each that chooses the processor.
  std::optional<Reading> read(const Excerpt &excerpt, Version version, StringRef attributes) {
    Module module("", context);
    module.setDataLayout(machine.createDataLayout());
#if LLVM_VERSION_MAJOR >= 21
    module.setTargetTriple(machine.getTargetTriple());
#else
    module.setTargetTriple(machine.getTargetTriple().str());
#endif
    Function *function = copy(excerpt, version, module);
    if (!function)
      return std::nullopt;
    for (StringRef line : split(attributes, '\n'))
      if (auto [name, value] = line.split('='); !name.empty())
        function->addFnAttr(name, value);
    for (Attribute::AttrKind kind : {Attribute::OptimizeForSize, Attribute::MinSize})
      if (excerpt.block->getParent()->hasFnAttribute(kind))
        function->addFnAttr(kind);
    function->setDoesNotThrow();
    std::string key(attributes);
    raw_string_ostream(key) << *function;
    auto [entry, is_new] = known.try_emplace(key);
    if (is_new)
      entry->second = compile(module, *function);
    return entry->second;
  }
};

extern "C" {

// Null if there is no back end to ask.
Judge *uncast_judge(TargetMachine *machine) {
  auto judge = std::make_unique<Judge>(*machine);
  return judge->set_up() ? judge.release() : nullptr;
}

void uncast_dispose_judge(Judge *judge) { delete judge; }

// Fills in a reading for each version.
bool uncast_read(Judge *judge, const char *attributes, Analyses *analyses, const Change *change, Reading *readings) {
  std::optional<Excerpt> excerpt = Excerpt::of(*change, analyses);
  for (Version version : {With, Without}) {
    std::optional<Reading> reading = excerpt ? judge->read(*excerpt, version, attributes) : std::nullopt;
    if (!reading)
      return false;
    readings[version] = *reading;
    readings[version].stalls = count_stalls(*excerpt, version, analyses);
  }
  return true;
}
}

} // namespace judge
