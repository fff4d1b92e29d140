// Chooses the code that a change bears on, and says how often it runs.

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/DataLayout.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>

#include "judge.h"

namespace judge {
namespace {

// The back end takes more than linear time on longer code. An unrolled 8x8 transform has about 2,000 instructions.
constexpr unsigned max_members = 6000;
// A store has reached the cache by the time that this many more have been issued.
constexpr unsigned stores_under_way = 16;
// The same for a store of an earlier round of a loop.
constexpr unsigned rounds_under_way = 2;

// Whether the back end may fold it into a user in another block, or use what it implies about its bits there.
bool is_context(Instruction *instruction) {
  if (auto *address = dyn_cast<GetElementPtrInst>(instruction))
    return address->hasAllConstantIndices();
  return isa<ZExtInst, SExtInst, TruncInst, BitCastInst, ShuffleVectorInst, InsertElementInst>(instruction) &&
         !instruction->getType()->isIntegerTy();
}

class Chooser {
  Excerpt &excerpt;
  BasicBlock *block;
  Loop *loop;
  DominatorTree &tree;
  LoopInfo &loops;
  SetVector<Instruction *> chosen;

  bool is_changed(Instruction *it) const { return excerpt.added.contains(it) || excerpt.dying.contains(it); }

  // The part of a block that is known to run with the changed one, or else After.
  Part part(BasicBlock *other) const {
    if (other == block || (loop && loop->contains(other)))
      return Body;
    if (!tree.dominates(other, block))
      return After;
    Loop *outer = loop ? loop->getParentLoop() : nullptr;
    return loop && (!outer || outer->contains(other)) ? Setup : Early;
  }

  // Code that goes away is a gain only if it ran about as often as it is counted.
  bool runs_with_block(BasicBlock *other) const {
    return tree.dominates(other, block) || tree.dominates(block, other);
  }

  void choose(Instruction *instruction) {
    if (!instruction->isTerminator() && !is_annotation(*instruction))
      chosen.insert(instruction);
  }

  // Adds the block's code that is connected to what is chosen. Sharing an address is no connection.
  void choose_connected() {
    for (unsigned next = 0; next < chosen.size(); ++next) {
      Instruction *member = chosen[next];
      if (member->getParent() != block || member->getType()->isPointerTy() || is_real_call(*member))
        continue;
      auto connect = [&](Value *value) {
        if (auto *other = dyn_cast<Instruction>(value); other && other->getParent() == block)
          choose(other);
      };
      for_each(member->operands(), connect);
      for_each(member->users(), connect);
    }
  }

  void choose_calls_between() {
    SmallVector<Instruction *> calls;
    bool has_begun = false;
    for (Instruction &instruction : *block)
      if (chosen.contains(&instruction)) {
        has_begun = true;
        chosen.insert(calls.begin(), calls.end());
        calls.clear();
      } else if (has_begun && is_real_call(instruction)) {
        calls.push_back(&instruction);
      }
  }

  void choose_operands() {
    for (unsigned next = 0; next < chosen.size(); ++next) {
      Instruction *member = chosen[next];
      if (is_real_call(*member) || (isa<PHINode>(member) && !(loop && member->getParent() == loop->getHeader())))
        continue;
      for (Value *value : member->operands()) {
        auto *operand = dyn_cast<Instruction>(value);
        if (!operand)
          continue;
        bool is_carried = loop && isa<PHINode>(operand) && operand->getParent() == loop->getHeader();
        // A splat is known by the scalar's extension or load.
        bool is_splatted = isa<InsertElementInst>(member) && isa<ZExtInst, SExtInst>(operand);
        if (operand->getParent() == block || is_carried ||
            ((is_context(operand) || is_splatted) && tree.dominates(operand->getParent(), block)))
          choose(operand);
      }
    }
  }

public:
  Chooser(Excerpt &excerpt, Analyses *analyses)
      : excerpt(excerpt), block(excerpt.block), loop(excerpt.loop), tree(*uncast_dominators(analyses)),
        loops(*uncast_loops(analyses)) {}

  bool run(const Change &change) {
    for (Instruction *added : change.added) {
      if (excerpt.dying.contains(added))
        continue;
      Loop *own = loops.getLoopFor(added->getParent());
      if ((own && !own->contains(block)) || !tree.isReachableFromEntry(added->getParent()))
        return false;
      choose(added);
    }
    for (Instruction *dying : change.dying)
      if (!excerpt.added.contains(dying) && tree.isReachableFromEntry(dying->getParent()) &&
          runs_with_block(dying->getParent()))
        choose(dying);
    if (excerpt.is_whole_loop()) {
      for (Instruction &instruction : *block)
        choose(&instruction);
    } else {
      choose_connected();
      choose_calls_between();
    }
    choose_operands();
    if (chosen.size() > max_members)
      return false;

    MapVector<BasicBlock *, SmallVector<Instruction *>> by_block;
    for (Instruction *member : chosen)
      by_block[member->getParent()].push_back(member);
    auto blocks = by_block.takeVector();
    stable_sort(blocks, [&](auto &a, auto &b) { return tree[a.first]->getLevel() < tree[b.first]->getLevel(); });
    for (auto &[home, members] : blocks) {
      sort(members, [](Instruction *a, Instruction *b) { return a->comesBefore(b); });
      Part usual = part(home);
      for (Instruction *member : members)
        excerpt.members.insert({member, !loop && (is_changed(member) || usual == After) ? Body : usual});
    }
    return true;
  }
};

// The bytes that a load or a store touches, from `base` on.
struct Span {
  const SCEV *base;
  int64_t start, end;
  // How far it moves with each round of the loop, if that is a constant.
  int64_t step;
};

std::optional<Span> span(Instruction &access, ScalarEvolution &scalars, Loop *loop) {
  TypeSize size = access.getDataLayout().getTypeStoreSize(getLoadStoreType(&access));
  if (size.isScalable())
    return std::nullopt;
  auto number = [](const SCEV *value) {
    auto *constant = dyn_cast<SCEVConstant>(value);
    return constant && constant->getAPInt().isSignedIntN(32) ? constant->getAPInt().getSExtValue() : 0;
  };
  const SCEV *address = scalars.getSCEV(getLoadStorePointerOperand(&access)), *first = address;
  auto *moving = dyn_cast<SCEVAddRecExpr>(address);
  int64_t step = moving && moving->getLoop() == loop ? number(moving->getOperand(1)) : 0;
  while (isa<SCEVAddRecExpr>(first))
    first = cast<SCEVAddRecExpr>(first)->getStart();
  int64_t start = isa<SCEVAddExpr>(first) ? number(cast<SCEVAddExpr>(first)->getOperand(0)) : 0;
  Type *index = scalars.getEffectiveSCEVType(address->getType());
  const SCEV *base = scalars.getAddExpr(address, scalars.getConstant(index, -start, /*isSigned=*/true));
  return Span{base, start, start + int64_t(size.getFixedValue()), step};
}

} // namespace

bool is_annotation(const Instruction &instruction) {
  auto *call = dyn_cast<IntrinsicInst>(&instruction);
  return call && call->isAssumeLikeIntrinsic() && call->getType()->isVoidTy();
}

bool is_real_call(const Instruction &instruction) {
  auto *call = dyn_cast<CallBase>(&instruction);
  return call && !isa<IntrinsicInst>(call) && !call->isInlineAsm();
}

bool Excerpt::is_whole_loop() const { return loop && loop->getNumBlocks() == 1; }

std::optional<Excerpt> Excerpt::of(const Change &change, Analyses *analyses) {
  if (!uncast_dominators(analyses)->isReachableFromEntry(change.block))
    return std::nullopt;
  Excerpt excerpt;
  excerpt.block = change.block;
  excerpt.loop = uncast_loops(analyses)->getLoopFor(change.block);
  excerpt.added.insert(change.added.begin(), change.added.end());
  excerpt.dying.insert(change.dying.begin(), change.dying.end());
  for (auto [old, successor] : change.replaced)
    excerpt.successors[old] = successor;
  if (!Chooser(excerpt, analyses).run(change))
    return std::nullopt;
  return excerpt;
}

// A processor hands a store on to a load only if the load lies within it. Scheduling models do not know that.
unsigned count_stalls(const Excerpt &excerpt, Version version, Analyses *analyses) {
  auto is_store = [](Instruction &it) { return isa<StoreInst>(it); };
  if (none_of(*excerpt.block, is_store))
    return 0;
  ScalarEvolution &scalars = *uncast_evolution(analyses);
  SmallVector<std::pair<Span, bool>> accesses;
  for (Instruction &it : *excerpt.block)
    if (isa<LoadInst, StoreInst>(it) && excerpt.exists(&it, version))
      if (std::optional<Span> found = span(it, scalars, excerpt.loop))
        accesses.push_back({*found, is_store(it)});
  // The latest comes last.
  SmallVector<Span> stores;
  for (int64_t round = excerpt.is_whole_loop() ? rounds_under_way : 0; round > 0; --round)
    for (auto [it, is_written] : accesses)
      if (is_written && (it.step != 0 || scalars.isLoopInvariant(it.base, excerpt.loop)))
        stores.push_back({it.base, it.start - round * it.step, it.end - round * it.step, it.step});
  unsigned stalls = 0;
  for (auto &access : accesses) {
    const Span &it = access.first;
    if (access.second) {
      stores.push_back(it);
      continue;
    }
    auto recent = reverse(ArrayRef(stores).take_back(stores_under_way));
    auto source = find_if(recent, [&](const Span &store) {
      return store.base == it.base && store.start < it.end && it.start < store.end;
    });
    if (source != recent.end() && (it.start < source->start || it.end > source->end)) {
      // Once it has waited, all earlier stores are in the cache.
      stores.erase(stores.begin(), stores.end() - std::distance(recent.begin(), source));
      ++stalls;
    }
  }
  return stalls;
}

extern "C" void uncast_trips(Analyses *analyses, BasicBlock *block, Trips *trips) {
  Loop *loop = uncast_loops(analyses)->getLoopFor(block);
  *trips = {};
  if (!loop)
    return;
  ScalarEvolution &scalars = *uncast_evolution(analyses);
  *trips = {true, scalars.getSmallConstantTripCount(loop), scalars.getSmallConstantMaxTripCount(loop), 0};
  // The scalar loop for the last iterations is marked as vectorized too, and steps by one or is unrolled.
  auto is_vector = [](Instruction &it) { return it.getType()->isVectorTy(); };
  ICmpInst *test = loop->getLatchCmpInst();
  if (!test || !getBooleanLoopAttribute(loop, "llvm.loop.isvectorized") || none_of(*block, is_vector))
    return;
  for (Value *operand : test->operands())
    if (auto *index = dyn_cast<SCEVAddRecExpr>(scalars.getSCEV(operand)); index && index->getLoop() == loop)
      if (auto *step = dyn_cast<SCEVConstant>(index->getOperand(1)); step && step->getAPInt().isIntN(16))
        trips->vector_step = step->getAPInt().getZExtValue();
}

} // namespace judge
