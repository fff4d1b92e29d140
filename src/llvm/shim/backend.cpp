// Compiles a loop with the target's back end, and reads what it costs from the processor's scheduling model.

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/CodeGen/TargetSchedule.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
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

// `text` is a module with one function, and `attributes` has a line `name=value` for each that chooses the processor.
extern "C" bool uncast_loop_cost(TargetMachine *machine, const char *attributes, const char *text, LoopCost *found) {
  LLVMContext context;
  SMDiagnostic error;
  std::unique_ptr<Module> module = parseAssemblyString(text, error, context);
  if (!module)
    return false;
  module->setDataLayout(machine->createDataLayout());
#if LLVM_VERSION_MAJOR >= 21
  module->setTargetTriple(machine->getTargetTriple());
#else
  module->setTargetTriple(machine->getTargetTriple().str());
#endif
  for (StringRef line : split(attributes, '\n'))
    if (auto [name, value] = line.split('='); !name.empty())
      module->begin()->addFnAttr(name, value);
#if LLVM_VERSION_MAJOR >= 20
  TargetMachine *generator = machine;
#else
  auto *generator = static_cast<LLVMTargetMachine *>(machine);
#endif
  legacy::PassManager passes;
  TargetPassConfig *pipeline = generator->createPassConfig(passes);
  pipeline->setDisableVerify(true);
  passes.add(new TargetLibraryInfoWrapperPass(machine->getTargetTriple()));
  passes.add(createTargetTransformInfoWrapperPass(machine->getTargetIRAnalysis()));
  passes.add(pipeline);
  passes.add(new MachineModuleInfoWrapperPass(generator));
  if (pipeline->addISelPasses())
    return false;
  pipeline->addMachinePasses();
  pipeline->setInitialized();
  std::optional<LoopCost> cost;
  passes.add(new Meter(cost));
  passes.run(*module);
  *found = cost.value_or(LoopCost{});
  return cost.has_value();
}
