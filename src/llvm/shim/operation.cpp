// Everything that a function or an instruction says beside its operator and operands.

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/TargetParser/Triple.h>

#include "words.h"

using namespace llvm;

using Append = void (*)(void *, const char *, size_t);

namespace {
// One property a line: where it stands, a tab, and its text.
struct Properties {
  std::string lines;

  void add(const Twine &place, const Twine &text) {
    std::string line = (place + "\t" + text).str();
    std::replace(line.begin(), line.end(), '\n', ' ');
    lines += line + "\n";
  }

  // Leaves out what `uncast_attributes` reports: `noundef`, and a range that fits, unless the call has its own.
  void add(const Twine &owner, AttributeList list, AttributeList of_call = {}) {
    for (unsigned index : list.indexes())
      for (Attribute attribute : list.getAttributes(index)) {
        bool is_reported_range = attribute.hasAttribute(Attribute::Range) && !attribute.getRange().isEmptySet() &&
                                 attribute.getRange().getBitWidth() <= 8 * sizeof(Words) &&
                                 !of_call.hasAttributeAtIndex(index, Attribute::Range);
        if (attribute.hasAttribute(Attribute::NoUndef) || is_reported_range)
          continue;
        if (index == AttributeList::FunctionIndex)
          add(owner, attribute.getAsString());
        else if (index == AttributeList::ReturnIndex)
          add(owner + "'s result", attribute.getAsString());
        else
          add(owner + "'s parameter " + Twine(index), attribute.getAsString());
      }
  }

  void add_convention(const Twine &owner, CallingConv::ID convention) {
    if (convention != CallingConv::C)
      add(owner, "cc" + Twine(convention));
  }

  // Equal nodes are one object, so the address stands for the contents.
  template <class Owner> void add_metadata(const Twine &place, const Owner &owner) {
    SmallVector<std::pair<unsigned, MDNode *>> attached;
    SmallVector<StringRef> names;
    owner.getAllMetadata(attached);
    if (!attached.empty())
      owner.getContext().getMDKindNames(names);
    for (auto [kind, node] : attached)
      if (kind != LLVMContext::MD_loop)
        add(place, "!" + names[kind] + " " + Twine(uintptr_t(node)));
      else if (node->getNumOperands() > 0 && node->getOperand(0) == node)
        // All other options of a loop are hints.
        for (StringRef option : {"llvm.loop.mustprogress", "llvm.loop.parallel_accesses"})
          if (findOptionMDForLoopID(node, option))
            add(place, "!" + option);
  }

  void add_function(const Function &function) {
    add("the function", function.getAttributes());
    add_convention("the function", function.getCallingConv());
    add_metadata("the function", function);
    if (function.hasGC())
      add("the function", "gc(" + function.getGC() + ")");
    if (function.hasPersonalityFn())
      add("the function", "personality " + Twine(uintptr_t(function.getPersonalityFn())));
    if (function.hasPrefixData())
      add("the function", "prefix " + Twine(uintptr_t(function.getPrefixData())));
    if (function.hasPrologueData())
      add("the function", "prologue " + Twine(uintptr_t(function.getPrologueData())));
  }

  void add_call(const CallInst &call) {
    add("the call", call.getAttributes());
    add_convention("the call", call.getCallingConv());
    if (call.hasOperandBundles())
      add("the call", "bundles");
    // `tail` promises that the callee stays out of the caller's stack, which says nothing if it cannot find a way in.
    auto is_copy = [](const Argument &argument) { return argument.hasPassPointeeByValueCopyAttr(); };
    const Function *caller = call.getFunction();
    if (call.isMustTailCall() || (call.isTailCall() && (caller->isVarArg() || any_of(caller->args(), is_copy))))
      add("the call", "tail");
    if (const Function *callee = call.getCalledFunction()) {
      add("the callee", callee->getAttributes(), call.getAttributes());
      add_convention("the callee", callee->getCallingConv());
    } else {
      add("the call", "indirect " + Twine(uintptr_t(call.getFunctionType())));
    }
  }

  template <class Access> void add_access(const Access &access) {
    if (access.isVolatile())
      add("the access", "volatile");
    if (access.isAtomic())
      add("the access", "atomic(" + Twine(toIRString(access.getOrdering())) + ", " +
                            Twine(unsigned(access.getSyncScopeID())) + ", " + Twine(access.getAlign().value()) + ")");
  }

  void add_instruction(const Instruction &instruction) {
    add_metadata("the instruction", instruction);
    if (unsigned flags = instruction.getRawSubclassOptionalData())
      add("the instruction", "flags " + Twine(flags));
    if (auto *call = dyn_cast<CallInst>(&instruction))
      add_call(*call);
    else if (auto *load = dyn_cast<LoadInst>(&instruction))
      add_access(*load);
    else if (auto *store = dyn_cast<StoreInst>(&instruction))
      add_access(*store);
  }
};

const DataLayout &layout(const Instruction *instruction) { return instruction->getModule()->getDataLayout(); }
} // namespace

struct Object {
  uint64_t bytes, alignment;
  bool is_exact, is_constant, is_distinct;
};

extern "C" {

// `owner` is a function or an instruction.
void uncast_properties(Value *owner, Append append, void *text) {
  Properties properties;
  if (auto *function = dyn_cast<Function>(owner))
    properties.add_function(*function);
  else
    properties.add_instruction(*cast<Instruction>(owner));
  append(text, properties.lines.data(), properties.lines.size());
}

// Whether it has the name of a function whose meaning LLVM knows on some target.
bool uncast_is_library_function(Function *function) {
  LibFunc known;
  return TargetLibraryInfoImpl(Triple(function->getParent()->getTargetTriple())).getLibFunc(function->getName(), known);
}

// Zero if offsets do not cover the whole of a pointer.
unsigned uncast_pointer_width(Function *function) {
  const DataLayout &layout = function->getParent()->getDataLayout();
  return layout.getPointerSizeInBits() == layout.getIndexSizeInBits(0) ? layout.getPointerSizeInBits() : 0;
}

// What index `position` of a `getelementptr` adds: `bytes` times the index, or just `bytes` if it names a field.
// Returns false if that depends on `vscale`.
bool uncast_index_bytes(GetElementPtrInst *address, unsigned position, uint64_t *bytes, bool *is_field) {
  auto index = std::next(gep_type_begin(address), position);
  StructType *record = index.getStructTypeOrNull();
  auto *field = dyn_cast<ConstantInt>(index.getOperand());
  if (record && !field)
    return false;
  TypeSize size = record ? layout(address).getStructLayout(record)->getElementOffset(field->getZExtValue())
                         : index.getSequentialElementStride(layout(address));
  *bytes = size.getKnownMinValue();
  *is_field = record != nullptr;
  return !size.isScalable();
}

// How many bytes a load or a store touches. Zero if that depends on `vscale`, or if the type has bits to spare.
uint64_t uncast_access_bytes(Instruction *access) {
  Type *type = getLoadStoreType(access);
  TypeSize size = layout(access).getTypeStoreSize(type);
  return size.isScalable() || !layout(access).typeSizeEqualsStoreSize(type->getScalarType()) ? 0 : size.getFixedValue();
}

uint64_t uncast_access_alignment(Instruction *access) { return getLoadStoreAlignment(access).value(); }

// Returns false unless it is an `alloca` or a global variable whose size and address do not change.
bool uncast_object(Value *value, Object *found) {
  if (auto *local = dyn_cast<AllocaInst>(value)) {
    std::optional<TypeSize> size = local->getAllocationSize(layout(local));
    if (!size || size->isScalable() || local->isUsedWithInAlloca() || local->isSwiftError())
      return false;
    *found = {size->getFixedValue(), local->getAlign().value(), true, false, true};
    return true;
  }
  auto *global = dyn_cast<GlobalVariable>(value);
  if (!global || !global->getValueType()->isSized() || global->getValueType()->isScalableTy() ||
      global->hasExternalWeakLinkage() || global->isThreadLocal() || global->isAbsoluteSymbolRef())
    return false;
  const DataLayout &layout = global->getParent()->getDataLayout();
  uint64_t bytes = layout.getTypeAllocSize(global->getValueType());
  bool is_fixed = !global->isInterposable();
  *found = {bytes, global->getPointerAlignment(layout).value(), is_fixed && !global->isDeclaration(),
            global->isConstant(), is_fixed && !global->hasGlobalUnnamedAddr() && bytes > 0};
  return true;
}

// Null unless it is a constant global whose contents are known there.
Constant *uncast_constant_byte(Value *value, uint64_t offset) {
  auto *global = dyn_cast<GlobalVariable>(value);
  if (!global || !global->isConstant() || !global->hasDefinitiveInitializer())
    return nullptr;
  return ConstantFoldLoadFromConst(global->getInitializer(), Type::getInt8Ty(global->getContext()), APInt(64, offset),
                                   global->getParent()->getDataLayout());
}

// Null unless `address` is a global variable, or a constant `getelementptr` that only goes forward from one.
GlobalVariable *uncast_offset_in_global(Value *address, uint64_t *offset) {
  auto *step = dyn_cast<GEPOperator>(address);
  if (!step || !isa<Constant>(step))
    return dyn_cast<GlobalVariable>(address);
  auto *global = dyn_cast<GlobalVariable>(step->getPointerOperand());
  auto is_small = [](Value *index) {
    return isa<ConstantInt>(index) && cast<ConstantInt>(index)->getValue().isIntN(31) &&
           !cast<ConstantInt>(index)->isNegative();
  };
  if (!global || step->getInRange() || !all_of(step->indices(), is_small))
    return nullptr;
  const DataLayout &layout = global->getParent()->getDataLayout();
  APInt sum(layout.getIndexTypeSizeInBits(global->getType()), 0);
  if (!step->accumulateConstantOffset(layout, sum))
    return nullptr;
  *offset = sum.getLimitedValue();
  return global;
}
}
