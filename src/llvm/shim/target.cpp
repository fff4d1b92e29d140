// A target's prices.

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Function.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

using namespace llvm;

extern "C" {

// Null if this LLVM has no such target.
TargetMachine *uncast_machine(const char *name) {
  static const bool initialized = (InitializeAllTargetInfos(), InitializeAllTargets(), InitializeAllTargetMCs(), true);
  std::string error;
  Triple triple(Triple::normalize(name));
  const Target *target = initialized ? TargetRegistry::lookupTarget(triple, error) : nullptr;
  return target ? target->createTargetMachine(triple, "", "", TargetOptions(), std::nullopt) : nullptr;
}

void uncast_dispose_machine(TargetMachine *machine) { delete machine; }

TargetTransformInfo *uncast_prices(TargetMachine *machine, Function *function) {
  return new TargetTransformInfo(machine->getTargetTransformInfo(*function));
}

void uncast_dispose_prices(TargetTransformInfo *prices) { delete prices; }

// Negative if the target cannot price the instruction.
int64_t uncast_price(TargetTransformInfo *prices, Instruction *instruction, bool latency) {
  auto kind = latency ? TargetTransformInfo::TCK_Latency : TargetTransformInfo::TCK_CodeSize;
  InstructionCost cost = prices->getInstructionCost(instruction, kind);
  return cost.isValid() ? cost.getValue() : -1;
}

bool uncast_is_legal(TargetTransformInfo *prices, Type *type) { return prices->isTypeLegal(type); }
}
