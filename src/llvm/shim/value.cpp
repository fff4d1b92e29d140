// What the C API cannot read from a value.

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>

#include "words.h"

using namespace llvm;

enum Element : int { Number, Poison, Undef, Other };

// What an attribute list says of one value. The range includes both ends.
struct Attributes {
  Words low, high;
  bool has_range, noundef;
  // Attributes that say more of the value than these, or of the ABI.
  bool has_others;
  unsigned excluded_classes;
};

static void add(Attributes *found, AttributeSet set) {
  for (Attribute attribute : set) {
    if (attribute.isStringAttribute())
      continue;
    switch (attribute.getKindAsEnum()) {
    case Attribute::NoUndef:
      found->noundef = true;
      break;
    case Attribute::Range:
      found->has_others |= found->has_range || attribute.getRange().isEmptySet();
      found->has_range = true;
      found->low = words(attribute.getRange().getLower());
      found->high = words(attribute.getRange().getUpper() - 1);
      break;
    case Attribute::ZExt:
    case Attribute::SExt:
#if LLVM_VERSION_MAJOR >= 20
    case Attribute::NoExt:
#endif
    case Attribute::InReg:
    case Attribute::ImmArg:
      break;
    case Attribute::NoFPClass:
      found->excluded_classes |= attribute.getNoFPClass();
      [[fallthrough]];
    default:
      found->has_others = true;
    }
  }
}

extern "C" {

// With a negative `lane`, the element that all lanes have.
Element uncast_element(Constant *constant, int lane, Words *number) {
  if (constant->getType()->isVectorTy() && !isa<UndefValue>(constant))
    constant = lane < 0 ? constant->getSplatValue() : constant->getAggregateElement(lane);
  if (auto *integer = dyn_cast_or_null<ConstantInt>(constant)) {
    *number = words(integer->getValue());
    return Number;
  }
  if (auto *real = dyn_cast_or_null<ConstantFP>(constant)) {
    *number = words(real->getValue().bitcastToAPInt());
    return Number;
  }
  return isa_and_nonnull<PoisonValue>(constant) ? Poison : isa_and_nonnull<UndefValue>(constant) ? Undef : Other;
}

Constant *uncast_splat(VectorType *type, Constant *element) {
  return ConstantVector::getSplat(type->getElementCount(), element);
}

// Of a function or a call: index 0 is the result, and the parameters follow.
void uncast_attributes(Value *owner, unsigned index, Attributes *found) {
  *found = {};
  auto *call = dyn_cast<CallBase>(owner);
  if (Function *function = call ? call->getCalledFunction() : cast<Function>(owner))
    add(found, function->getAttributes().getAttributes(index));
  if (call) {
    add(found, call->getAttributes().getAttributes(index));
    found->has_others |= call->hasOperandBundles() || call->hasMetadata(LLVMContext::MD_range);
  }
}

// The mask of the `nofpclass` on an argument or on the result of a call.
unsigned uncast_excluded_classes(Value *value) {
  if (auto *argument = dyn_cast<Argument>(value))
    return argument->getNoFPClass();
  auto *call = dyn_cast<CallBase>(value);
  return call ? call->getRetNoFPClass() : fcNone;
}

// Whether the function of an instruction rounds to nearest, ignores exceptions, keeps denormal numbers, NaNs,
// infinities and the sign of zero, and may be given float instructions that it did not have.
bool uncast_has_plain_floats(Instruction *instruction) {
  const Function *function = instruction->getFunction();
  auto is_plain = [&](const fltSemantics &format) { return function->getDenormalMode(format) == DenormalMode::getIEEE(); };
  auto is_set = [&](StringRef name) { return function->getFnAttribute(name).getValueAsString() == "true"; };
  StringRef relaxations[] = {"no-nans-fp-math", "no-infs-fp-math", "no-signed-zeros-fp-math"};
  return !function->hasFnAttribute(Attribute::StrictFP) && !function->hasFnAttribute(Attribute::NoImplicitFloat) &&
         none_of(relaxations, is_set) && is_plain(APFloat::IEEEsingle()) && is_plain(APFloat::IEEEdouble());
}

// Whether LLVM may compute an instruction otherwise than IEEE 754 does.
bool uncast_is_approximate(Instruction *it) {
  return isa<FPMathOperator>(it) && (it->hasAllowReassoc() || it->hasAllowReciprocal() || it->hasAllowContract() ||
                                     it->hasApproxFunc() || it->hasMetadata(LLVMContext::MD_fpmath));
}

// Whether an instruction surely hands control to the next one.
bool uncast_returns(Instruction *instruction) { return instruction->willReturn() && !instruction->mayThrow(); }

bool uncast_may_write(Instruction *instruction) { return instruction->mayHaveSideEffects(); }

bool uncast_is_for_size(Function *function) { return function->hasOptSize(); }

bool uncast_is_optnone(Function *function) { return function->hasOptNone(); }

// Where code can go after the phis of a block, or null.
Instruction *uncast_first_place(BasicBlock *block) {
  auto place = block->getFirstInsertionPt();
  return place == block->end() ? nullptr : &*place;
}
}
