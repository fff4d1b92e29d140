// Which function and loop of the source a piece of IR came from, and facts that the source could have stated.

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ModuleSlotTracker.h>

using namespace llvm;

struct Analyses;
extern "C" LoopInfo *uncast_loops(Analyses *);
extern "C" bool uncast_is_remainder_loop(Analyses *, BasicBlock *);

using Append = void (*)(void *, const char *, size_t);

// `mod.rs` describes the fields.
struct LoopOfBlock {
  BasicBlock *header, *latch, *main;
  const DILocation *start;
  unsigned depth;
  bool has_branches, has_inner_loops, is_leftover;
};

// What to put back.
struct Supposition {
  Function *function;
  AttributeList attributes;
  std::vector<std::tuple<Instruction *, unsigned, MDNode *>> metadata;
};

namespace {

// The vector loop, its epilogue and their checks are fewer blocks than this.
constexpr unsigned max_blocks_to_main_loop = 24;

// The vector loop whose last iterations `remainder` does, or else itself.
Loop *main_loop(Analyses *analyses, Loop *remainder) {
  SmallSetVector<BasicBlock *, max_blocks_to_main_loop> before;
  before.insert(remainder->getHeader());
  for (unsigned at = 0; at < before.size() && at < max_blocks_to_main_loop; ++at) {
    Loop *loop = uncast_loops(analyses)->getLoopFor(before[at]);
    if (loop && getBooleanLoopAttribute(loop, "llvm.loop.isvectorized") &&
        !uncast_is_remainder_loop(analyses, before[at]))
      return loop;
    before.insert(pred_begin(before[at]), pred_end(before[at]));
  }
  return remainder;
}

void put(StringRef text, Append append, void *out) { append(out, text.data(), text.size()); }

} // namespace

extern "C" {

bool uncast_loop_of_block(Analyses *analyses, BasicBlock *block, LoopOfBlock *found) {
  Loop *loop = uncast_loops(analyses)->getLoopFor(block);
  if (!loop)
    return false;
  MDNode *properties = loop->getLoopID();
  const DILocation *start = nullptr;
  for (unsigned at = 1; properties && !start && at < properties->getNumOperands(); ++at)
    start = dyn_cast_or_null<DILocation>(properties->getOperand(at));
  bool is_remainder = uncast_is_remainder_loop(analyses, block);
  // The unroller gives the loop for the odd iterations this one property, and none of the original's.
  bool is_odd =
      properties && properties->getNumOperands() == 2 && getBooleanLoopAttribute(loop, "llvm.loop.unroll.disable");
  *found = {loop->getHeader(),
            loop->getLoopLatch() ? loop->getLoopLatch() : loop->getHeader(),
            (is_remainder ? main_loop(analyses, loop) : loop)->getHeader(),
            start && start->getLine() ? start : nullptr,
            loop->getLoopDepth(),
            loop->getNumBlocks() > 1,
            !loop->isInnermost(),
            is_remainder || is_odd};
  return true;
}

const DILocation *uncast_place(Instruction *instruction) {
  const DILocation *place = instruction->getDebugLoc().get();
  return place && place->getLine() ? place : nullptr;
}

const DILocation *uncast_place_of_call(const DILocation *place) { return place->getInlinedAt(); }

void uncast_position(const DILocation *place, unsigned *line, unsigned *column, Append append, void *file) {
  *line = place->getLine();
  *column = place->getColumn();
  put(place->getFilename(), append, file);
}

void uncast_function_of_place(const DILocation *place, Append append, void *out) {
  const DISubprogram *function = place->getScope()->getSubprogram();
  put(function->getName().empty() ? function->getLinkageName() : function->getName(), append, out);
}

void uncast_demangle(const char *name, size_t size, Append append, void *out) {
  std::string plain;
  bool is_mangled = nonMicrosoftDemangle({name, size}, plain, /*CanHaveLeadingDot=*/false, /*ParseParams=*/false);
  put(is_mangled ? StringRef(plain) : StringRef(name, size), append, out);
}

void uncast_label(BasicBlock *block, Append append, void *out) {
  std::string text;
  raw_string_ostream stream(text);
  block->printAsOperand(stream, /*PrintType=*/false);
  put(text, append, out);
}

// Numbers the function once for all of them. `count` is not zero.
void uncast_listing(Instruction *const *instructions, size_t count, Append append, void *out) {
  ModuleSlotTracker numbers(instructions[0]->getModule(), /*ShouldInitializeAllMetadata=*/false);
  std::string text;
  raw_string_ostream stream(text);
  for (Instruction *instruction : ArrayRef(instructions, count)) {
    instruction->print(stream, numbers);
    stream << "\n";
  }
  put(text, append, out);
}

Supposition *uncast_suppose(Function *function) { return new Supposition{function, function->getAttributes(), {}}; }

void uncast_suppose_no_aliases(Supposition *supposition) {
  for (Argument &parameter : supposition->function->args())
    if (parameter.getType()->isPointerTy())
      parameter.addAttr(Attribute::NoAlias);
}

// `value` is a parameter or a load, and an integer wider than the range, which includes both ends.
void uncast_suppose_range(Supposition *supposition, Value *value, int64_t low, int64_t high) {
  LLVMContext &context = value->getContext();
  unsigned width = value->getType()->getIntegerBitWidth();
  ConstantRange range(APInt(width, low, /*isSigned=*/true), APInt(width, high + 1, /*isSigned=*/true));
  if (auto *parameter = dyn_cast<Argument>(value)) {
    parameter->addAttr(Attribute::NoUndef);
    parameter->addAttr(Attribute::get(context, Attribute::Range, range));
    return;
  }
  auto set = [&, load = cast<LoadInst>(value)](unsigned kind, MDNode *node) {
    supposition->metadata.emplace_back(load, kind, load->getMetadata(kind));
    load->setMetadata(kind, node);
  };
  set(LLVMContext::MD_noundef, MDNode::get(context, {}));
  set(LLVMContext::MD_range, MDBuilder(context).createRange(range.getLower(), range.getUpper()));
}

void uncast_withdraw(Supposition *supposition) {
  supposition->function->setAttributes(supposition->attributes);
  for (auto [load, kind, node] : reverse(supposition->metadata))
    load->setMetadata(kind, node);
  delete supposition;
}
}
