// Keeps a copy of a stretch of a block, for the case that its pointers turn out to overlap.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ProfDataUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;

namespace {

// A block is cold if the other way out of its predecessor is taken at least so many times as often.
constexpr uint32_t odds_of_cold = 127;

} // namespace

// The address of the access `to` lies `least` bytes past that of `from`, or up to `count - 1` bytes further.
struct Distance {
  Instruction *from, *to;
  int64_t least, count;
};

extern "C" {

bool uncast_can_be_copied(Instruction *instruction) {
  if (auto *call = dyn_cast<CallBase>(instruction))
    return isa<IntrinsicInst>(call) && call->hasFnAttr(Attribute::Speculatable) && !call->isConvergent() &&
           call->doesNotAccessMemory() && !call->getType()->isTokenTy();
  return !isa<AllocaInst, PHINode>(instruction) && !instruction->isTerminator() && !instruction->isEHPad();
}

bool uncast_is_cold(BasicBlock *block) {
  BasicBlock *before = block->getSinglePredecessor();
  auto *branch = before ? dyn_cast<BranchInst>(before->getTerminator()) : nullptr;
  uint64_t own, other;
  if (!branch || !branch->isConditional() || !extractBranchWeights(*branch, own, other))
    return false;
  if (branch->getSuccessor(0) != block)
    std::swap(own, other);
  return own * odds_of_cold <= other;
}

// Moves `early` before `first`, and makes a block of what then lies from `first` up to `end`. If any of `distances`
// holds, a copy of that block runs instead, which lacks `added`.
void uncast_keep_copy(Instruction *first, Instruction *end, Instruction **early, size_t early_count,
                      Instruction **added, size_t added_count, const Distance *distances, size_t distance_count) {
  BasicBlock *head = first->getParent();
  for (Instruction *instruction : ArrayRef(early, early_count))
    instruction->moveBefore(*head, first->getIterator());
  BasicBlock *apart = head->splitBasicBlock(first, "apart"), *tail = apart->splitBasicBlock(end, "joined");

  ValueToValueMapTy copies;
  BasicBlock *overlap = CloneBasicBlock(apart, copies, "", head->getParent());
  overlap->setName("overlap");
  remapInstructionsInBlocks({overlap}, copies);
  SmallPtrSet<Instruction *, 32> is_added(added, added + added_count);
  for (Instruction &instruction : reverse(*apart))
    if (is_added.contains(&instruction)) {
      cast<Instruction>(copies[&instruction])->eraseFromParent();
    } else if (instruction.isUsedOutsideOfBlock(apart)) {
      PHINode *phi = PHINode::Create(instruction.getType(), 2, "", tail->begin());
      instruction.replaceUsesOutsideBlock(phi, apart);
      phi->addIncoming(&instruction, apart);
      phi->addIncoming(copies[&instruction], overlap);
    }

  head->getTerminator()->eraseFromParent();
  IRBuilder<> builder(head);
  builder.SetCurrentDebugLocation(first->getDebugLoc());
  IntegerType *word = head->getDataLayout().getIntPtrType(head->getContext());
  Value *conflicts = nullptr;
  for (const Distance &it : ArrayRef(distances, distance_count)) {
    Value *from = builder.CreatePtrToInt(getLoadStorePointerOperand(it.from), word);
    Value *to = builder.CreatePtrToInt(getLoadStorePointerOperand(it.to), word);
    Value *excess = builder.CreateSub(builder.CreateSub(to, from), ConstantInt::getSigned(word, it.least));
    Value *holds = builder.CreateICmpULT(excess, ConstantInt::get(word, it.count));
    conflicts = conflicts ? builder.CreateOr(conflicts, holds) : holds;
  }
  builder.CreateCondBr(conflicts, overlap, apart, MDBuilder(head->getContext()).createBranchWeights(1, odds_of_cold));
}
}
