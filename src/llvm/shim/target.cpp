// A target's prices.

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

using namespace llvm;

struct Prices {
  // Holds the function that stands in for one whose attributes name another target's processor.
  std::unique_ptr<Module> stand_in;
  TargetTransformInfo info;
};

extern "C" {

// Null if this LLVM has no such target.
TargetMachine *uncast_machine(const char *name) {
  std::string error;
  Triple triple(Triple::normalize(name));
  // Inside a compiler the targets are there already.
  static const bool initialized =
      !TargetRegistry::targets().empty() || (InitializeAllTargetInfos(), InitializeAllTargets(), InitializeAllTargetMCs(), true);
  const Target *target = initialized ? TargetRegistry::lookupTarget(triple, error) : nullptr;
  // Plain RISC-V cannot even multiply.
  const char *features = triple.isRISCV() ? "+m,+c" : "";
  return target ? target->createTargetMachine(triple, "", features, TargetOptions(), std::nullopt) : nullptr;
}

void uncast_dispose_machine(TargetMachine *machine) { delete machine; }

Prices *uncast_prices(TargetMachine *machine, Function *function) {
  std::unique_ptr<Module> stand_in;
  if (function->getParent()->getTargetTriple().getArch() != machine->getTargetTriple().getArch()) {
    stand_in = std::make_unique<Module>("", function->getContext());
    stand_in->setDataLayout(machine->createDataLayout());
    auto *type = FunctionType::get(Type::getVoidTy(function->getContext()), false);
    function = Function::Create(type, Function::ExternalLinkage, "f", *stand_in);
  }
  return new Prices{std::move(stand_in), machine->getTargetTransformInfo(*function)};
}

void uncast_dispose_prices(Prices *prices) { delete prices; }

// Negative if the target cannot price the instruction.
int64_t uncast_price(Prices *prices, Instruction *instruction, bool latency) {
  auto kind = latency ? TargetTransformInfo::TCK_Latency : TargetTransformInfo::TCK_CodeSize;
  InstructionCost cost = prices->info.getInstructionCost(instruction, kind);
  return cost.isValid() ? cost.getValue() : -1;
}
}
