// Makes the instructions that the C API's builder would fold or name, and changes them where that API cannot.

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/Local.h>

#include "opcode.h"

using namespace llvm;

extern "C" {

Instruction *uncast_cast(LLVMOpcode opcode, Value *operand, Type *type) {
  return CastInst::Create(Instruction::CastOps(instruction_opcode(opcode)), operand, type);
}

Instruction *uncast_binary(LLVMOpcode opcode, Value *left, Value *right) {
  return BinaryOperator::Create(Instruction::BinaryOps(instruction_opcode(opcode)), left, right);
}

// LLVM wants a constant on the right.
Instruction *uncast_compare(CmpInst::Predicate predicate, Value *left, Value *right) {
  auto opcode = CmpInst::isFPPredicate(predicate) ? Instruction::FCmp : Instruction::ICmp;
  CmpInst *comparison = CmpInst::Create(opcode, predicate, left, right);
  if (isa<Constant>(left) && !isa<Constant>(right))
    comparison->swapOperands();
  return comparison;
}

// An instruction whose type follows from its operands. The third operand of a `shufflevector` is its mask.
Instruction *uncast_other(LLVMOpcode opcode, Value **args) {
  switch (opcode) {
  case LLVMFNeg:
    return UnaryOperator::CreateFNeg(args[0]);
  case LLVMExtractElement:
    return ExtractElementInst::Create(args[0], args[1]);
  case LLVMInsertElement:
    return InsertElementInst::Create(args[0], args[1], args[2]);
  case LLVMShuffleVector:
    return new ShuffleVectorInst(args[0], args[1], args[2]);
  default:
    return SelectInst::Create(args[0], args[1], args[2]);
  }
}

Instruction *uncast_overflow_bit(Value *pair) { return ExtractValueInst::Create(pair, {1}); }

Instruction *uncast_phi(Type *type) { return PHINode::Create(type, 2); }

Instruction *uncast_call(Function *callee, Value **args, unsigned count) {
  return CallInst::Create(callee, ArrayRef(args, count));
}

// Inserts `made` with the source location of `origin`. A `select` on the same condition also keeps the branch weights.
void uncast_insert(Instruction *made, Instruction *before, Instruction *origin) {
  auto place = before->getIterator();
  // It goes before the debug records there too, since they can name a phi that it is about to replace.
  place.setHeadBit(true);
  made->insertBefore(place);
  made->setDebugLoc(origin->getDebugLoc());
  if (isa<SelectInst>(made) && isa<SelectInst>(origin) && made->getOperand(0) == origin->getOperand(0))
    made->copyMetadata(*origin, {LLVMContext::MD_prof, LLVMContext::MD_unpredictable});
}

// The one case of a `br` is the value for which it takes its first successor.
void uncast_retarget(Instruction *terminator, Value *operand, ConstantInt **cases) {
  if (auto *branch = dyn_cast<BranchInst>(terminator)) {
    branch->setCondition(operand);
    if (cases[0]->isZero())
      branch->swapSuccessors();
    return;
  }
  auto *table = cast<SwitchInst>(terminator);
  table->setCondition(operand);
  for (auto each : table->cases())
    each.setValue(cases[each.getCaseIndex()]);
}

void uncast_take_name(Value *made, Value *old) { made->takeName(old); }

void uncast_salvage_and_erase(Instruction *instruction) {
  salvageDebugInfo(*instruction);
  instruction->eraseFromParent();
}

bool uncast_is_removable(Instruction *instruction) { return wouldInstructionBeTriviallyDead(instruction); }

// Users tend to come before their operands here, which lets a variable's location be salvaged through several.
void uncast_erase_together(Instruction **first, size_t count, bool with_declarations) {
  ArrayRef instructions(first, count);
  for (Instruction *instruction : instructions)
    salvageDebugInfo(*instruction);
  for (Instruction *instruction : instructions) {
    if (!instruction->use_empty())
      instruction->replaceAllUsesWith(PoisonValue::get(instruction->getType()));
    auto *call = dyn_cast<CallInst>(instruction);
    Function *callee = call ? call->getCalledFunction() : nullptr;
    instruction->eraseFromParent();
    if (with_declarations && callee && callee->isIntrinsic() && callee->use_empty())
      callee->eraseFromParent();
  }
}
}
