// Makes the instructions that move lanes.

#include <llvm/IR/Constants.h>
#include <llvm/IR/DataLayout.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;

extern "C" {

Instruction *uncast_shuffle(Value *a, Value *b, const int *mask, size_t lanes) {
  return new ShuffleVectorInst(a, b, ArrayRef(mask, lanes));
}

// A vector with `scalar` in its first lane.
Instruction *uncast_first_lane(Value *scalar, unsigned lanes) {
  Value *empty = PoisonValue::get(FixedVectorType::get(scalar->getType(), lanes));
  return InsertElementInst::Create(empty, scalar, ConstantInt::get(Type::getInt64Ty(scalar->getContext()), 0));
}

Instruction *uncast_freeze(Value *value) { return new FreezeInst(value); }

bool uncast_is_plain_load(LoadInst *load) {
  auto is_on = [load](Attribute::AttrKind sanitizer) { return load->getFunction()->hasFnAttribute(sanitizer); };
  Attribute::AttrKind sanitizers[] = {Attribute::SanitizeAddress, Attribute::SanitizeHWAddress, Attribute::SanitizeMemory,
                                      Attribute::SanitizeMemTag, Attribute::SanitizeThread};
  return load->isSimple() && load->getPointerAddressSpace() == 0 && none_of(sanitizers, is_on);
}

// The address `count` elements past that of `load`. An element takes as many bytes as in a vector.
Instruction *uncast_address_near(LoadInst *load, unsigned count) {
  LLVMContext &context = load->getContext();
  Value *bytes = ConstantInt::get(Type::getInt64Ty(context), uint64_t(count) * load->getType()->getIntegerBitWidth() / 8);
  return GetElementPtrInst::Create(Type::getInt8Ty(context), load->getPointerOperand(), bytes);
}

Instruction *uncast_unaligned_load(Type *type, Value *address) { return new LoadInst(type, address, "", false, Align(1)); }

void uncast_erase_dead(Value **values, size_t count) {
  SmallVector<WeakTrackingVH> candidates(values, values + count);
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(candidates);
}

bool uncast_is_big_endian(Instruction *instruction) { return instruction->getDataLayout().isBigEndian(); }
}
