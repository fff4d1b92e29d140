// Whether LLVM's analyses can be believed about a value that may be undef.
//
// They promise a fact only for some choice of each undef: they take an `undef` operand to be whatever suits them,
// and two reads of one value to be equal. uncast needs a fact to hold for every choice. That is so if the value has
// no choice, or if the analyses had none to make.

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

enum class Undef {
  // Every read gives the same value, or poison.
  Never,
  // It may be undef, but it is computed without an `undef` constant, and reads each source of undef once.
  ReadOnce,
  // Anything else, or too much code to tell.
  Unknown,
};

class UndefWalk {
  using Value = llvm::Value;
  using Sources = llvm::SmallPtrSet<Value *, 8>;

  // The walk unfolds a graph into a tree, so it needs a bound.
  unsigned steps_left = 48;
  // The phis being walked. Meeting one again is a read of an earlier iteration's value.
  Sources open;
  bool has_source = false, reads_twice = false;

  void read(Value *source, Sources &sources) { reads_twice |= !sources.insert(source).second; }

  // Returns false where it has to give up.
  bool walk(Value *value, Sources &sources) {
    using namespace llvm;
    if (isa<Constant>(value))
      return isGuaranteedNotToBeUndef(value);
    if (steps_left-- == 0)
      return false;
    auto *instruction = dyn_cast<Instruction>(value);
    auto *call = dyn_cast<CallBase>(value);
    auto operands = [&](auto range) { return all_of(range, [&](Value *operand) { return walk(operand, sources); }); };
    if (auto *phi = dyn_cast<PHINode>(value))
      return walk_phi(phi, sources);
    if (isa<FreezeInst, AllocaInst>(value) || is_marked_noundef(value))
      return true;
    if (isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, GetElementPtrInst, MinMaxIntrinsic>(value))
      return operands(call ? call->args() : instruction->operands());
    has_source = true;
    read(value, sources);
    // The analyses look through all but memory, arguments and unknown callees.
    if (call)
      return (!isa<IntrinsicInst>(call) && !call->getReturnedArgOperand()) || operands(call->args());
    return !instruction || instruction->mayReadFromMemory() || operands(instruction->operands());
  }

  // Only one edge is taken, so two edges may read the same source.
  bool walk_phi(llvm::PHINode *phi, Sources &sources) {
    if (!open.insert(phi).second)
      return read(phi, sources), true;
    const Sources before = sources;
    for (Value *incoming : phi->incoming_values()) {
      Sources own = before;
      if (!walk(incoming, own))
        return false;
      sources.insert(own.begin(), own.end());
    }
    return open.erase(phi);
  }

  static bool is_marked_noundef(Value *value) {
    using namespace llvm;
    if (auto *argument = dyn_cast<Argument>(value))
      return argument->hasAttribute(Attribute::NoUndef);
    if (auto *call = dyn_cast<CallBase>(value))
      return call->hasRetAttr(Attribute::NoUndef);
    auto *load = dyn_cast<LoadInst>(value);
    return load && load->hasMetadata(LLVMContext::MD_noundef);
  }

public:
  static Undef classify(Value *value) {
    UndefWalk state;
    Sources sources;
    bool is_complete = state.walk(value, sources);
    if ((is_complete && !state.has_source) || llvm::isGuaranteedNotToBeUndef(value))
      return Undef::Never;
    return is_complete && !state.reads_twice ? Undef::ReadOnce : Undef::Unknown;
  }
};

// Value tracking can carry a fact through a `freeze`. The freeze may have chosen otherwise than the analysis did, and
// then a value that is never undef gets a false fact. These are the values computed from such a freeze.
inline llvm::DenseSet<llvm::Value *> behind_doubtful_freezes(llvm::Function &function) {
  using namespace llvm;
  SmallVector<Value *> pending;
  for (Instruction &it : instructions(function))
    if (isa<FreezeInst>(it) && UndefWalk::classify(it.getOperand(0)) == Undef::Unknown)
      pending.push_back(&it);
  DenseSet<Value *> found;
  while (!pending.empty())
    if (Value *value = pending.pop_back_val(); !isa<LoadInst>(value) && found.insert(value).second)
      append_range(pending, value->users());
  return found;
}
