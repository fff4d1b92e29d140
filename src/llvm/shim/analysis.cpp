// Dominance, loops, and what LLVM's analyses know of a value.

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LazyValueInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/KnownBits.h>

#include "words.h"

using namespace llvm;

// What value tracking knows of a value.
struct Tracked {
  KnownBits bits;
  unsigned signs;
  bool may_be_undef, may_be_poison;
};

struct Analyses {
  DominatorTree tree;
  LoopInfo loops;
  AssumptionCache assumptions;
  LazyValueInfo ranges;
  DenseMap<std::pair<Value *, Instruction *>, Tracked> tracked;

  explicit Analyses(Function &function)
      : tree(function), loops(tree), assumptions(function), ranges(&assumptions, &function.getDataLayout()) {}
};

// Unless the value is poison, these bits are known and it lies from `low` to `high`, both included.
struct Known {
  Words zeros, ones, low, high;
  bool may_be_undef, may_be_poison;
};

extern "C" {

Analyses *uncast_analyses(Function *function) { return new Analyses(*function); }

void uncast_dispose_analyses(Analyses *analyses) { delete analyses; }

void uncast_forget_ranges(Analyses *analyses) {
  analyses->ranges.releaseMemory();
  analyses->tracked.shrink_and_clear();
  analyses->assumptions.clear();
}

bool uncast_is_reachable(Analyses *analyses, BasicBlock *block) {
  return analyses->tree.isReachableFromEntry(block);
}

bool uncast_dominates(Analyses *analyses, Value *value, Instruction *place) {
  return analyses->tree.dominates(value, place);
}

bool uncast_edge_dominates(Analyses *analyses, BasicBlock *from, BasicBlock *to) {
  return analyses->tree.dominates(BasicBlockEdge(from, to), to);
}

BasicBlock *uncast_immediate_dominator(Analyses *analyses, BasicBlock *block) {
  DomTreeNode *parent = analyses->tree.getNode(block)->getIDom();
  return parent ? parent->getBlock() : nullptr;
}

Instruction *uncast_common_dominator(Analyses *analyses, Instruction *a, Instruction *b) {
  return analyses->tree.findNearestCommonDominator(a, b);
}

// Whether `inner` lies in a loop that `outer` is not in.
bool uncast_is_deeper(Analyses *analyses, BasicBlock *inner, BasicBlock *outer) {
  Loop *loop = analyses->loops.getLoopFor(inner);
  return loop && !loop->contains(outer);
}

// With a null `place`, only what holds wherever the value can be used.
void uncast_known(Analyses *analyses, Function *function, Value *value, Instruction *place, Known *known) {
  const DataLayout &layout = function->getDataLayout();
  auto *definition = dyn_cast<Instruction>(value);
  // Only an assumption makes what is tracked depend on the place.
  Instruction *context = analyses->assumptions.assumptions().empty() ? nullptr : place;
  auto [entry, is_new] = analyses->tracked.try_emplace({value, context});
  auto &[bits, signs, may_be_undef, may_be_poison] = entry->second;
  if (is_new) {
    bits = computeKnownBits(value, layout, &analyses->assumptions, context, &analyses->tree);
    if (bits.hasConflict())
      bits.resetAll();
    bool is_computed = definition && !isa<LoadInst>(definition);
    signs = is_computed ? ComputeNumSignBits(value, layout, &analyses->assumptions, context, &analyses->tree) : 1;
    may_be_poison = !isGuaranteedNotToBePoison(value);
    may_be_undef = !isGuaranteedNotToBeUndef(value);
  }
  unsigned width = bits.getBitWidth();
  ConstantRange range = ConstantRange::getFull(width);
  if (place || definition)
    range = analyses->ranges.getConstantRange(value, place ? place : definition, /*UndefAllowed=*/false);
  else if (auto *argument = dyn_cast<Argument>(value))
    range = argument->getRange().value_or(range);
  if (signs > bits.countMinSignBits())
    range = range.intersectWith(ConstantRange::getFull(width - signs + 1).signExtend(width));
  if (range.isEmptySet())
    range = ConstantRange::getFull(width);
  *known = {words(bits.Zero),
            words(bits.One),
            words(range.getLower()),
            words(range.getUpper() - 1),
            may_be_undef, may_be_poison};
}

bool uncast_is_well_defined(Value *value) { return isGuaranteedNotToBeUndefOrPoison(value); }
}
