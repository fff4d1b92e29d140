// Addresses and aliases of loads and stores, and the instructions that a region's new code needs beside operators.

#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/BasicAliasAnalysis.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ScopedNoAliasAA.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TypeBasedAliasAnalysis.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

using namespace llvm;

struct Analyses;
extern "C" DominatorTree *uncast_dominators(Analyses *);
extern "C" ScalarEvolution *uncast_evolution(Analyses *);

// The alias analyses of LLVM's own pipeline that need only one function. It must not change while they are in use.
struct Aliases {
  TargetLibraryInfoImpl known_functions;
  TargetLibraryInfo library;
  AssumptionCache assumptions;
  BasicAAResult basic;
  ScopedNoAliasAAResult scopes;
#if LLVM_VERSION_MAJOR >= 20
  TypeBasedAAResult types{/*UsingTypeSanitizer=*/false};
#else
  TypeBasedAAResult types;
#endif
  AAResults all;
  BatchAAResults batch;

  Aliases(Function &function, DominatorTree *tree)
      : known_functions(Triple(function.getParent()->getTargetTriple())), library(known_functions, &function),
        assumptions(function), basic(function.getDataLayout(), function, library, assumptions, tree), all(library),
        batch(all) {
    // The first definite answer counts. Two accesses that surely overlap may well have different types.
    all.addAAResult(basic);
    all.addAAResult(scopes);
    all.addAAResult(types);
  }
};

namespace {

// The constant that is added to the rest of an address.
const SCEVConstant *constant_part(const SCEV *address) {
  if (isa<SCEVAddRecExpr, SCEVAddExpr>(address))
    for (const SCEV *part : isa<SCEVAddExpr>(address) ? address->operands() : address->operands().take_front())
      if (const SCEVConstant *found = constant_part(part))
        return found;
  return dyn_cast<SCEVConstant>(address);
}

} // namespace

extern "C" {

Aliases *uncast_aliases(Analyses *analyses, Function *function) {
  return new Aliases(*function, uncast_dominators(analyses));
}

void uncast_dispose_aliases(Aliases *aliases) { delete aliases; }

// Whether `other` may read or write what the load or store `access` does.
bool uncast_may_touch(Aliases *aliases, Instruction *other, Instruction *access) {
  return isModOrRefSet(aliases->batch.getModRefInfo(other, MemoryLocation::get(access)));
}

bool uncast_may_read(Instruction *instruction) { return instruction->mayReadFromMemory(); }

bool uncast_is_ordered(Instruction *instruction) {
  auto *call = dyn_cast<CallInst>(instruction);
  return instruction->isVolatile() || instruction->isAtomic() || (call && call->isMustTailCall());
}

bool uncast_may_claim(Instruction *instruction) { return instruction->hasPoisonGeneratingMetadata(); }

// Splits the address of a load or a store into a constant and a rest, which is returned and may only be compared. Null
// unless the rest is made from one pointer: equal minima of two pointers may point into different allocations.
const void *uncast_address(Analyses *analyses, Instruction *access, int32_t *offset) {
  Value *pointer = getLoadStorePointerOperand(access);
  if (pointer->getType()->getPointerAddressSpace() != 0)
    return nullptr;
  ScalarEvolution &scalars = *uncast_evolution(analyses);
  const SCEV *address = scalars.getSCEV(pointer);
  if (!isa<SCEVUnknown>(scalars.getPointerBase(address)))
    return nullptr;
  const SCEVConstant *part = constant_part(address);
  bool is_small = part && part->getAPInt().isSignedIntN(31);
  *offset = is_small ? part->getAPInt().getSExtValue() : 0;
  return is_small ? scalars.getAddExpr(address, scalars.getNegativeSCEV(part)) : address;
}

// The index, if `load` reads one byte of a constant array of at most `size` bytes. Then also gives the array and its size.
Value *uncast_lookup(LoadInst *load, uint8_t *bytes, size_t *size) {
  auto *address = dyn_cast<GetElementPtrInst>(load->getPointerOperand());
  auto *table = address ? dyn_cast<GlobalVariable>(address->getPointerOperand()) : nullptr;
  if (!table || !table->isConstant() || !table->hasDefinitiveInitializer() || !load->isSimple() ||
      !load->getType()->isIntegerTy(8))
    return nullptr;
  auto *array = dyn_cast<ConstantDataArray>(table->getInitializer());
  if (!array || !array->isString() || array->getNumElements() > *size)
    return nullptr;
  Value *first = address->getNumIndices() > 0 ? address->getOperand(1) : nullptr;
  bool is_in_bytes = address->getNumIndices() == 1 && address->getSourceElementType()->isIntegerTy(8);
  bool is_in_array = address->getNumIndices() == 2 && address->getSourceElementType() == array->getType() &&
                     isa<Constant>(first) && cast<Constant>(first)->isNullValue();
  Value *index = address->getOperand(address->getNumIndices());
  if (!(is_in_bytes || is_in_array) || !index->getType()->isIntegerTy(64) ||
      load->getDataLayout().getIndexTypeSizeInBits(address->getType()) != 64)
    return nullptr;
  *size = array->getNumElements();
  copy(array->getRawDataValues(), bytes);
  return index;
}

// The address so many bytes past that of `access`.
Instruction *uncast_address_near(Instruction *access, int64_t bytes) {
  LLVMContext &context = access->getContext();
  Value *distance = ConstantInt::getSigned(Type::getInt64Ty(context), bytes);
  return GetElementPtrInst::Create(Type::getInt8Ty(context), getLoadStorePointerOperand(access), distance);
}

Instruction *uncast_offset(Value *base, Value *bytes, bool is_in_bounds) {
  auto *address = GetElementPtrInst::Create(Type::getInt8Ty(base->getContext()), base, bytes);
  address->setIsInBounds(is_in_bounds);
  return address;
}

// From the attributes or the definition of the pointer itself.
uint64_t uncast_known_alignment(Value *pointer, Function *function) {
  return pointer->getPointerAlignment(function->getDataLayout()).value();
}

Instruction *uncast_load(Type *type, Value *address) { return new LoadInst(type, address, "", false, Align(1)); }

Instruction *uncast_store(Value *value, Value *address) { return new StoreInst(value, address, false, Align(1)); }

Instruction *uncast_freeze(Value *value) { return new FreezeInst(value); }

bool uncast_is_big_endian(Instruction *instruction) { return instruction->getDataLayout().isBigEndian(); }

BasicBlock *uncast_only_predecessor(BasicBlock *block) { return block->getSinglePredecessor(); }
}
