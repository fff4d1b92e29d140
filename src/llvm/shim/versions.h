// The calls that differ between LLVM 19 and 22, each in one form that suits them all.

#pragma once

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Support/KnownBits.h>

namespace llvm {
class TargetMachine;
class Triple;
} // namespace llvm

namespace any_version {
using namespace llvm;

KnownBits known_bits(Value *, const DataLayout &, AssumptionCache *, Instruction *place, DominatorTree *);
unsigned sign_bits(Value *, const DataLayout &, AssumptionCache *, Instruction *place, DominatorTree *);

// Null if this LLVM has no such target.
TargetMachine *target_machine(const Triple &, StringRef features);
// Empty if this LLVM does not know the target.
std::string data_layout(const Triple &);

// Of a comparison or a `select`.
InstructionCost choice_cost(const TargetTransformInfo &, unsigned opcode, Type *operand, Type *condition,
                            CmpInst::Predicate, TargetTransformInfo::TargetCostKind,
                            TargetTransformInfo::OperandValueInfo last);
// Negative if the cost is invalid.
int64_t number(InstructionCost);
} // namespace any_version
