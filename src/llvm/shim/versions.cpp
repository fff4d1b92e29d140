// What differs between LLVM 19 and 22.

#include "versions.h"

#include <llvm-c/Core.h>
#include <llvm/IR/Instructions.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

namespace any_version {

// LLVM 21 moved the parameter `Depth` to the end.
#if LLVM_VERSION_MAJOR < 21
#define DEPTH 0,
#else
#define DEPTH
#endif

KnownBits known_bits(Value *value, const DataLayout &layout, AssumptionCache *assumptions, Instruction *place,
                     DominatorTree *tree) {
  return computeKnownBits(value, layout, DEPTH assumptions, place, tree);
}

unsigned sign_bits(Value *value, const DataLayout &layout, AssumptionCache *assumptions, Instruction *place,
                   DominatorTree *tree) {
  return ComputeNumSignBits(value, layout, DEPTH assumptions, place, tree);
}

TargetMachine *target_machine(const Triple &triple, StringRef features) {
#if LLVM_VERSION_MAJOR < 21
  const std::string &name = triple.str();
#else
  const Triple &name = triple;
#endif
  // Inside a compiler the targets are there already.
  static const bool initialized = !TargetRegistry::targets().empty() ||
                                  (InitializeAllTargetInfos(), InitializeAllTargets(), InitializeAllTargetMCs(), true);
  std::string error;
  const Target *target = initialized ? TargetRegistry::lookupTarget(name, error) : nullptr;
  return target ? target->createTargetMachine(name, "", features, TargetOptions(), std::nullopt) : nullptr;
}

std::string data_layout(const Triple &triple) {
#if LLVM_VERSION_MAJOR < 22
  std::unique_ptr<TargetMachine> machine(target_machine(triple, ""));
  return machine ? machine->createDataLayout().getStringRepresentation() : "";
#else
  return triple.computeDataLayout();
#endif
}

InstructionCost choice_cost(const TargetTransformInfo &info, unsigned opcode, Type *operand, Type *condition,
                            CmpInst::Predicate predicate, TargetTransformInfo::TargetCostKind kind,
                            [[maybe_unused]] TargetTransformInfo::OperandValueInfo last) {
#if LLVM_VERSION_MAJOR < 20
  return info.getCmpSelInstrCost(opcode, operand, condition, predicate, kind);
#else
  return info.getCmpSelInstrCost(opcode, operand, condition, predicate, kind, {}, last);
#endif
}

int64_t number(InstructionCost cost) {
#if LLVM_VERSION_MAJOR < 21
  return cost.getValue().value_or(-1);
#else
  return cost.isValid() ? cost.getValue() : -1;
#endif
}

} // namespace any_version

// The parts of LLVM 22's C API that the Rust side calls and older versions lack.
extern "C" {
using namespace llvm;

#if LLVM_VERSION_MAJOR < 20
// There is no such flag, and an instruction without it is only less often poison.
LLVMBool LLVMGetICmpSameSign(LLVMValueRef) { return false; }
void LLVMSetICmpSameSign(LLVMValueRef, LLVMBool) {}
#elif LLVM_VERSION_MAJOR < 21
LLVMBool LLVMGetICmpSameSign(LLVMValueRef comparison) { return unwrap<ICmpInst>(comparison)->hasSameSign(); }
void LLVMSetICmpSameSign(LLVMValueRef comparison, LLVMBool on) { unwrap<ICmpInst>(comparison)->setSameSign(on); }
#endif

#if LLVM_VERSION_MAJOR < 22
LLVMValueRef LLVMGetSwitchCaseValue(LLVMValueRef table, unsigned successor) {
  return wrap(SwitchInst::CaseIt::fromSuccessorIndex(unwrap<SwitchInst>(table), successor)->getCaseValue());
}
#endif

// LLVM 19 has one more kind, for MMX registers, which the Rust side's enum must not be given.
LLVMTypeKind uncast_type_kind(LLVMTypeRef type) {
  LLVMTypeKind kind = LLVMGetTypeKind(type);
#if LLVM_VERSION_MAJOR < 20
  if (kind == LLVMX86_MMXTypeKind)
    return LLVMTargetExtTypeKind;
#endif
  return kind;
}
}
