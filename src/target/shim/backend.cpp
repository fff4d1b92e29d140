// Compiles a loop with the target's back end, and reads what it costs from the processor's scheduling model.

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/CodeGen/TargetSchedule.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>

using namespace llvm;

// Of one iteration.
struct LoopCost {
  unsigned instructions;
  // The cycles to issue all micro-operations, and those of the busiest group of execution units.
  double issue, busiest;
};

namespace {

// Measures the block that branches to itself.
struct Meter final : MachineFunctionPass {
  static inline char ID;
  std::optional<LoopCost> &cost;

  explicit Meter(std::optional<LoopCost> &cost) : MachineFunctionPass(ID), cost(cost) {}

  bool runOnMachineFunction(MachineFunction &function) override {
    TargetSchedModel model;
    model.init(&function.getSubtarget());
    auto loops = make_filter_range(function, [](MachineBasicBlock &block) { return block.isSuccessor(&block); });
    if (!model.hasInstrSchedModel() || !hasSingleElement(loops))
      return false;
    std::vector<double> busy(model.getNumProcResourceKinds());
    double operations = 0;
    unsigned instructions = 0;
    for (MachineInstr &instruction : *loops.begin()) {
      if (instruction.isCall())
        return false;
      const MCSchedClassDesc *kind = model.resolveSchedClass(&instruction);
      instructions += !instruction.isMetaInstruction();
      operations += model.getNumMicroOps(&instruction, kind);
      if (kind->isValid())
        for (auto &use : make_range(model.getWriteProcResBegin(kind), model.getWriteProcResEnd(kind)))
          busy[use.ProcResourceIdx] += double(use.ReleaseAtCycle) / model.getProcResource(use.ProcResourceIdx)->NumUnits;
    }
    cost = {instructions, operations / model.getIssueWidth(), *max_element(busy)};
    return false;
  }
};

} // namespace

// The code generator's passes up to the meter. Setting them up takes as long as compiling a short loop.
struct Backend {
  TargetMachine &machine;
  // Keeps these passes out of the count of `-opt-bisect-limit`.
  OptPassGate gate;
  LLVMContext context;
  std::optional<LoopCost> cost;
  legacy::PassManager passes;
};

extern "C" {

// Null if the compiler's options cut the pipeline short, or choose another instruction selector than the usual one.
Backend *uncast_backend(TargetMachine *machine) {
  if (TargetPassConfig::hasLimitedCodeGenPipeline())
    return nullptr;
#if LLVM_VERSION_MAJOR >= 20
  TargetMachine *generator = machine;
#else
  auto *generator = static_cast<LLVMTargetMachine *>(machine);
#endif
  std::unique_ptr<Backend> backend(new Backend{*machine, {}, {}, {}, {}});
  backend->context.setOptPassGate(backend->gate);
  legacy::PassManager &passes = backend->passes;
  TargetPassConfig *pipeline = generator->createPassConfig(passes);
  pipeline->setDisableVerify(true);
  passes.add(new TargetLibraryInfoWrapperPass(machine->getTargetTriple()));
  passes.add(createTargetTransformInfoWrapperPass(machine->getTargetIRAnalysis()));
  passes.add(pipeline);
  passes.add(new MachineModuleInfoWrapperPass(generator));
  if (pipeline->addISelPasses() || machine->Options.EnableGlobalISel || machine->Options.EnableFastISel)
    return nullptr;
  pipeline->addMachinePasses();
  pipeline->setInitialized();
  passes.add(new Meter(backend->cost));
  passes.add(createFreeMachineFunctionPass());
  return backend.release();
}

void uncast_dispose_backend(Backend *backend) { delete backend; }

// `text` is a module with one function, and `attributes` has a line `name=value` for each that chooses the processor.
bool uncast_loop_cost(Backend *backend, const char *attributes, const char *text, LoopCost *found) {
  SMDiagnostic error;
  std::unique_ptr<Module> module = parseAssemblyString(text, error, backend->context);
  if (!module)
    return false;
  module->setDataLayout(backend->machine.createDataLayout());
#if LLVM_VERSION_MAJOR >= 21
  module->setTargetTriple(backend->machine.getTargetTriple());
#else
  module->setTargetTriple(backend->machine.getTargetTriple().str());
#endif
  for (StringRef line : split(attributes, '\n'))
    if (auto [name, value] = line.split('='); !name.empty())
      module->begin()->addFnAttr(name, value);
  backend->cost.reset();
  backend->passes.run(*module);
  *found = backend->cost.value_or(LoopCost{});
  return backend->cost.has_value();
}
}
