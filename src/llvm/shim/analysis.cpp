// Dominance, loops, and what LLVM's analyses know of a value.

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LazyValueInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/KnownBits.h>

#include "undef.h"
#include "versions.h"
#include "words.h"

using namespace llvm;

// What value tracking knows of a value.
struct Tracked {
  KnownBits bits;
  ConstantRange range;
  Undef undef;
  bool may_be_poison;
};

// What is known of values. It holds until the function changes.
class ValueFacts {
  // Each question about a value reads every assumption that mentions it. In a function with more than this the
  // analyses get none, and only the nearest ones reach a fragment, as its conditions.
  static constexpr unsigned max_assumptions = 64;
  // How far `independent_range` looks.
  static constexpr unsigned max_depth = 3;

  const DataLayout &layout;
  DominatorTree &tree;
  // Stands in for a function with too many assumptions.
  std::unique_ptr<Function> empty;
  AssumptionCache assumptions;
  bool has_assumptions;
  LazyValueInfo ranges;
  DenseSet<Value *> behind_freezes;
  DenseMap<std::pair<Value *, Instruction *>, Tracked> tracked;

  // The range that follows from the operands' ranges when each read is taken to be independent of the others.
  ConstantRange independent_range(Value *value, Instruction *place, unsigned depth) {
    unsigned width = value->getType()->getScalarSizeInBits();
    auto *instruction = dyn_cast<Instruction>(value);
    if (!instruction || depth == max_depth)
      return ConstantRange::getFull(width);
    auto operand = [&](unsigned index) { return range(instruction->getOperand(index), place, depth + 1); };
    if (isa<ZExtInst, SExtInst, TruncInst>(value))
      return operand(0).castOp(cast<CastInst>(value)->getOpcode(), width);
    if (auto *binary = dyn_cast<BinaryOperator>(value))
      return operand(0).binaryOp(binary->getOpcode(), operand(1));
    if (auto *extreme = dyn_cast<MinMaxIntrinsic>(value))
      return ConstantRange::intrinsic(extreme->getIntrinsicID(), {operand(0), operand(1)});
    if (isa<SelectInst>(value))
      return operand(1).unionWith(operand(2));
    auto *phi = dyn_cast<PHINode>(value);
    ConstantRange all(width, /*isFullSet=*/!phi);
    for (unsigned edge = 0; !all.isFullSet() && edge < phi->getNumIncomingValues(); ++edge)
      if (BasicBlock *from = phi->getIncomingBlock(edge); tree.isReachableFromEntry(from))
        all = all.unionWith(range(phi->getIncomingValue(edge), from->getTerminator(), depth + 1));
    return all;
  }

public:
  ValueFacts(Function &function, DominatorTree &tree, unsigned assumes)
      : layout(function.getDataLayout()), tree(tree),
        empty(assumes > max_assumptions ? Function::Create(function.getFunctionType(), Function::ExternalLinkage, 0)
                                        : nullptr),
        assumptions(empty ? *empty : function), has_assumptions(assumes > 0 && !empty), ranges(&assumptions, &layout),
        behind_freezes(behind_doubtful_freezes(function)) {}

  Tracked track(Value *value, Instruction *place) {
    // Only an assumption makes what is tracked depend on the place.
    Instruction *context = has_assumptions ? place : nullptr;
    if (auto known = tracked.find({value, context}); known != tracked.end())
      return known->second;
    unsigned width = value->getType()->getScalarSizeInBits();
    Tracked found{KnownBits(width), ConstantRange::getFull(width), UndefWalk::classify(value),
                  !isGuaranteedNotToBePoison(value)};
    if (found.undef != Undef::Unknown && !behind_freezes.contains(value)) {
      found.bits = any_version::known_bits(value, layout, &assumptions, context, &tree);
      if (found.bits.hasConflict())
        found.bits.resetAll();
      if (isa<Instruction>(value) && !isa<LoadInst>(value))
        if (unsigned signs = any_version::sign_bits(value, layout, &assumptions, context, &tree);
            signs > found.bits.countMinSignBits())
          found.range = ConstantRange::getFull(width - signs + 1).signExtend(width);
    }
    tracked.try_emplace({value, context}, found);
    return found;
  }

  // With a null `place`, only what holds wherever the value can be used.
  ConstantRange range(Value *value, Instruction *place, unsigned depth = 0) {
    Tracked known = track(value, place);
    Instruction *context = place ? place : dyn_cast<Instruction>(value);
    if (known.undef == Undef::Unknown)
      return independent_range(value, context, depth);
    if (context)
      return ranges.getConstantRange(value, context, /*UndefAllowed=*/false).intersectWith(known.range);
    auto *argument = dyn_cast<Argument>(value);
    return argument ? argument->getRange().value_or(known.range) : known.range;
  }
};

// ScalarEvolution, and what it needs.
struct Evolution {
  TargetLibraryInfoImpl known_functions;
  TargetLibraryInfo library;
  AssumptionCache assumptions;
  ScalarEvolution scalars;

  Evolution(Function &function, DominatorTree &tree, LoopInfo &loops)
      : known_functions(Triple(function.getParent()->getTargetTriple())), library(known_functions), assumptions(function),
        scalars(function, library, assumptions, tree, loops) {}
};

struct Analyses {
  Function &function;
  DominatorTree tree;
  LoopInfo loops;
  unsigned assumes;
  std::optional<ValueFacts> facts;
  std::optional<Evolution> evolution;

  explicit Analyses(Function &function)
      : function(function), tree(function), loops(tree),
        assumes(count_if(instructions(function), [](Instruction &it) { return isa<AssumeInst>(it); })) {}
};

// Unless the value is poison, these bits are known and it lies from `low` to `high`, both included.
struct Known {
  Words zeros, ones, low, high;
  bool may_be_undef, may_be_poison;
};

extern "C" {

Analyses *uncast_analyses(Function *function) { return new Analyses(*function); }

void uncast_dispose_analyses(Analyses *analyses) { delete analyses; }

void uncast_forget_facts(Analyses *analyses) {
  analyses->facts.reset();
  analyses->evolution.reset();
}

DominatorTree *uncast_dominators(Analyses *analyses) { return &analyses->tree; }

LoopInfo *uncast_loops(Analyses *analyses) { return &analyses->loops; }

ScalarEvolution *uncast_evolution(Analyses *analyses) {
  if (!analyses->evolution)
    analyses->evolution.emplace(analyses->function, analyses->tree, analyses->loops);
  return &analyses->evolution->scalars;
}

bool uncast_is_in_loop(Analyses *analyses, BasicBlock *block) { return analyses->loops.getLoopFor(block); }

// The vectorizer counts its main loop from zero. The loops that it leaves for the last iterations go on from there.
bool uncast_is_remainder_loop(Analyses *analyses, BasicBlock *block) {
  Loop *loop = analyses->loops.getLoopFor(block);
  auto starts_anew = [](PHINode &phi) { return any_of(phi.incoming_values(), IsaPred<ConstantInt>); };
  return loop && getBooleanLoopAttribute(loop, "llvm.loop.isvectorized") &&
         none_of(loop->getHeader()->phis(), starts_anew);
}

bool uncast_may_assume(Analyses *analyses) { return analyses->assumes > 0; }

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
void uncast_known(Analyses *analyses, Value *value, Instruction *place, Known *known) {
  if (!analyses->facts)
    analyses->facts.emplace(analyses->function, analyses->tree, analyses->assumes);
  ValueFacts &facts = *analyses->facts;
  if (value->getType()->isFPOrFPVectorTy()) {
    known->high = words(APInt::getAllOnes(value->getType()->getScalarSizeInBits()));
    known->may_be_undef = UndefWalk::classify(value) != Undef::Never;
    known->may_be_poison = !isGuaranteedNotToBePoison(value);
    return;
  }
  Tracked tracked = facts.track(value, place);
  ConstantRange range = facts.range(value, place);
  if (range.isEmptySet())
    range = ConstantRange::getFull(range.getBitWidth());
  *known = {words(tracked.bits.Zero),     words(tracked.bits.One),       words(range.getLower()),
            words(range.getUpper() - 1), tracked.undef != Undef::Never, tracked.may_be_poison};
}

bool uncast_is_well_defined(Value *value) { return isGuaranteedNotToBeUndefOrPoison(value); }
}
