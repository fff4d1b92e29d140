// Makes a function of one version of an excerpt, in a context of its own, so that the user's is not touched.
//
// What comes from outside is an argument, or is loaded in the latch if it changes with each round. What is used outside
// is stored in the sink. A branch on a flag stands between any two parts, or the back end would merge them.

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/NoFolder.h>

#include "judge.h"

namespace judge {
namespace {

// How many phis may lie between the block and the loop's header, on the way of a value that is carried round.
constexpr unsigned max_merges = 3;
// The back end splits a larger integer or vector in more than linear time, and gives up on the very largest.
constexpr unsigned max_integer_bits = 256, max_lanes = 1024;

// Whether every back end that is asked can compile a call of it.
bool is_portable(IntrinsicInst &call) {
  Intrinsic::ID id = call.getIntrinsicID();
  StringRef name = call.getCalledFunction()->getName();
  return (isTriviallyVectorizable(id) && !call.getCalledFunction()->isTargetIntrinsic()) ||
         isa<WithOverflowInst>(call) || name.starts_with("llvm.vector.") || name.starts_with("llvm.masked.") ||
         name.starts_with("llvm.experimental.vector.partial.reduce.");
}

class Copier {
  const Excerpt &excerpt;
  Version version;
  Loop *loop;
  Module &module;
  LLVMContext &context;
  IRBuilder<NoFolder> builder;
  // The blocks stand here until the arguments are known.
  Function *draft;
  BasicBlock *blocks[Sink + 1];
  SmallVector<std::unique_ptr<Argument>> inputs;
  DenseMap<Value *, Value *> copies;
  DenseMap<Type *, Type *> types;
  // The values that change with each round and are not computed in the copy, each with its phi.
  SmallVector<std::pair<Instruction *, PHINode *>> varying;
  // The members whose operands are read in the copy.
  DenseSet<Instruction *> readers;
  // The processor has the instructions that the change itself uses.
  DenseSet<Function *> new_callees;

  // Null for a type that a back end may not be able to compile.
  Type *type(Type *old) {
    if (Type *known = types.lookup(old))
      return known;
    SmallVector<Type *> parts;
    for (Type *part : old->subtypes())
      if (!parts.emplace_back(type(part)))
        return nullptr;
    return types[old] = new_type(old, parts);
  }

  Type *new_type(Type *old, ArrayRef<Type *> parts) {
    switch (old->getTypeID()) {
    case Type::VoidTyID:
    case Type::HalfTyID:
    case Type::FloatTyID:
    case Type::DoubleTyID:
      return Type::getPrimitiveType(context, old->getTypeID());
    case Type::IntegerTyID:
      if (old->getIntegerBitWidth() > max_integer_bits)
        return nullptr;
      return Type::getIntNTy(context, old->getIntegerBitWidth());
    case Type::PointerTyID:
      return old->getPointerAddressSpace() == 0 ? builder.getPtrTy() : nullptr;
    case Type::FixedVectorTyID:
      if (cast<FixedVectorType>(old)->getNumElements() > max_lanes)
        return nullptr;
      return FixedVectorType::get(parts[0], cast<FixedVectorType>(old)->getNumElements());
    case Type::ArrayTyID:
      return ArrayType::get(parts[0], old->getArrayNumElements());
    case Type::StructTyID:
      return StructType::get(context, parts, cast<StructType>(old)->isPacked());
    case Type::FunctionTyID:
      return FunctionType::get(parts[0], parts.drop_front(), old->isFunctionVarArg());
    default:
      return nullptr;
    }
  }

  Constant *global(const Twine &name = "") {
    auto *made = new GlobalVariable(module, builder.getInt8Ty(), false, GlobalValue::ExternalLinkage, nullptr, name);
    made->setVisibility(GlobalValue::HiddenVisibility);
    return made;
  }

  // Null unless it is made of numbers, or is an address.
  Constant *constant(Constant *old) {
    Type *own = type(old->getType());
    if (isa<UndefValue>(old))
      return isa<PoisonValue>(old) ? PoisonValue::get(own) : UndefValue::get(own);
    if (old->isNullValue())
      return Constant::getNullValue(own);
    if (auto *integer = dyn_cast<ConstantInt>(old))
      return ConstantInt::get(own, integer->getValue());
    if (auto *number = dyn_cast<ConstantFP>(old))
      return ConstantFP::get(own, number->getValueAPF());
    if (auto *data = dyn_cast<ConstantDataVector>(old))
      return ConstantDataVector::getRaw(data->getRawDataValues(), data->getNumElements(), own->getScalarType());
    if (own->isPointerTy())
      return global("global");
    if (!isa<ConstantVector>(old))
      return nullptr;
    SmallVector<Constant *> lanes;
    for (Value *lane : old->operands())
      if (!lanes.emplace_back(constant(cast<Constant>(lane))))
        return nullptr;
    return ConstantVector::get(lanes);
  }

  Value *input(Type *own) { return inputs.emplace_back(new Argument(own)).get(); }

  // The copy of an operand, whose type can be copied.
  Value *value(Value *old) {
    old = excerpt.current(old, version);
    if (Value *known = copies.lookup(old))
      return known;
    Value *made = isa<Constant>(old) ? constant(cast<Constant>(old)) : nullptr;
    if (auto *instruction = dyn_cast<Instruction>(old); instruction && loop && loop->contains(instruction)) {
      PHINode *phi = PHINode::Create(type(old->getType()), 2);
      phi->insertInto(blocks[Body], blocks[Body]->begin());
      varying.push_back({instruction, phi});
      made = phi;
    }
    return copies[old] = made ? made : input(type(old->getType()));
  }

  // An access that the back end must leave where it is.
  Value *load(Type *own) { return builder.CreateAlignedLoad(own, module.getNamedValue("slot"), Align(1), true); }
  void store(Value *own) { builder.CreateAlignedStore(own, module.getNamedValue("slot"), Align(1), true); }

  bool can_copy(Instruction &old) {
    if (!type(old.getType()) || !all_of(old.operands(), [&](Value *it) { return type(it->getType()); }))
      return false;
    if (auto *call = dyn_cast<IntrinsicInst>(&old))
      return is_portable(*call) || new_callees.contains(call->getCalledFunction());
    if (auto *address = dyn_cast<GetElementPtrInst>(&old))
      return type(address->getSourceElementType());
    return isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, FreezeInst, LoadInst, StoreInst,
               ExtractElementInst, InsertElementInst, ShuffleVectorInst, ExtractValueInst>(old);
  }

  Value *build(Instruction &old, ArrayRef<Value *> args) {
    if (auto *call = dyn_cast<CallInst>(&old)) {
      auto *signature = cast<FunctionType>(type(call->getFunctionType()));
      return builder.CreateCall(module.getOrInsertFunction(call->getCalledFunction()->getName(), signature), args);
    }
    if (auto *address = dyn_cast<GetElementPtrInst>(&old))
      return builder.CreateGEP(type(address->getSourceElementType()), args[0], args.drop_front());
    if (auto *read = dyn_cast<LoadInst>(&old))
      return builder.CreateAlignedLoad(type(old.getType()), args[0], read->getAlign(), !read->isSimple());
    if (auto *write = dyn_cast<StoreInst>(&old))
      return builder.CreateAlignedStore(args[0], args[1], write->getAlign(), !write->isSimple());
    if (auto *conversion = dyn_cast<CastInst>(&old))
      return builder.Insert(CastInst::Create(conversion->getOpcode(), args[0], type(old.getType())));
    if (auto *comparison = dyn_cast<CmpInst>(&old))
      return builder.CreateCmp(comparison->getPredicate(), args[0], args[1]);
    if (auto *shuffle = dyn_cast<ShuffleVectorInst>(&old))
      return builder.CreateShuffleVector(args[0], args[1], shuffle->getShuffleMask());
    if (auto *field = dyn_cast<ExtractValueInst>(&old))
      return builder.CreateExtractValue(args[0], field->getIndices());
    switch (old.getOpcode()) {
    case Instruction::Select:
      return builder.CreateSelect(args[0], args[1], args[2]);
    case Instruction::Freeze:
      return builder.CreateFreeze(args[0]);
    case Instruction::ExtractElement:
      return builder.CreateExtractElement(args[0], args[1]);
    case Instruction::InsertElement:
      return builder.CreateInsertElement(args[0], args[1], args[2]);
    default:
      return builder.CreateNAryOp(old.getOpcode(), args);
    }
  }

  // Something that reads the same values and gives as unknown a result.
  void stand_in(Instruction &old, Part part) {
    builder.SetInsertPoint(blocks[part]);
    for (Value *operand : old.operands())
      if (Value *known = copies.lookup(excerpt.current(operand, version)); known && isa<Instruction>(known))
        store(known);
    if (is_real_call(old))
      builder.CreateCall(module.getOrInsertFunction("unknown", builder.getVoidTy()));
    if (Type *own = type(old.getType()); own && !own->isVoidTy())
      copies[&old] = load(own);
    readers.insert(&old);
  }

  // A phi past the loop gives what the loop computed.
  void pass_on(PHINode &phi) {
    for (Value *incoming : phi.incoming_values())
      if (Value *known = copies.lookup(excerpt.current(incoming, version)); known && isa<Instruction>(known)) {
        copies[&phi] = known;
        readers.insert(&phi);
      }
  }

  Part part_of(Value *own) const {
    auto *instruction = dyn_cast<Instruction>(own);
    return instruction ? Part(find(blocks, instruction->getParent()) - blocks) : Early;
  }

  bool add(Instruction &old, Part part) {
    if (auto *phi = dyn_cast<PHINode>(&old)) {
      if (part == After) {
        pass_on(*phi);
      } else if (loop && phi->getParent() == loop->getHeader() && type(phi->getType())) {
        value(phi);
        readers.insert(phi);
      }
      return true;
    }
    if (!can_copy(old)) {
      stand_in(old, part);
      return !excerpt.added.contains(&old) && !excerpt.dying.contains(&old);
    }
    SmallVector<Value *> args;
    for (Value *operand : isa<CallInst>(old) ? cast<CallInst>(old).args() : old.operands())
      part = std::max(part, part_of(args.emplace_back(value(operand))));
    builder.SetInsertPoint(blocks[part]);
    auto *made = cast<Instruction>(build(old, args));
    made->copyIRFlags(&old);
    copies[&old] = made;
    readers.insert(&old);
    return true;
  }

  // What the copy computes for `old`, if it is that or a phi that it flows into.
  Value *carried(Value *old, unsigned merges) {
    old = excerpt.current(old, version);
    auto *instruction = dyn_cast<Instruction>(old);
    if (!instruction || !loop->contains(instruction))
      return merges == 0 ? value(old) : nullptr;
    auto *phi = dyn_cast<PHINode>(old);
    if (!phi || phi->getParent() == loop->getHeader())
      return readers.contains(instruction) && (merges == 0 || !phi) ? copies.lookup(old) : nullptr;
    if (merges < max_merges)
      for (Value *incoming : phi->incoming_values())
        if (Value *found = carried(incoming, merges + 1))
          return found;
    return nullptr;
  }

  // Returns the block that the loop's back edge leaves.
  BasicBlock *close_loop() {
    SmallVector<Value *> nexts;
    builder.SetInsertPoint(blocks[Latch]);
    for (unsigned index = 0; index < varying.size(); ++index) {
      auto [old, phi] = varying[index];
      Value *first = nullptr, *next = nullptr;
      if (auto *own = dyn_cast<PHINode>(old); own && own->getParent() == loop->getHeader())
        for (Use &edge : own->incoming_values()) {
          if (loop->contains(own->getIncomingBlock(edge)))
            next = next ? next : carried(edge, 0);
          else
            first = first ? first : value(edge);
        }
      phi->addIncoming(first ? first : input(phi->getType()), blocks[Setup]);
      nexts.push_back(next ? next : load(phi->getType()));
    }
    BasicBlock *last = blocks[Latch]->empty() ? blocks[Body] : blocks[Latch];
    for (unsigned index = 0; index < varying.size(); ++index)
      varying[index].second->addIncoming(nexts[index], last);
    return last;
  }

  // Keeps the copy of `old` alive if something outside uses it.
  void keep(Value *old) {
    auto is_outside = [&](User *user) {
      auto *instruction = cast<Instruction>(user);
      return excerpt.exists(instruction, version) && !readers.contains(instruction) && !is_annotation(*instruction);
    };
    Value *own = copies.lookup(excerpt.current(old, version));
    if (!own || !isa<Instruction>(own) || none_of(old->users(), is_outside))
      return;
    Part part = part_of(own);
    // An address folds into its users, and the rest of a loop is done with a phi by the time that it is outdated.
    if (!isa<GetElementPtrInst>(own) && (!isa<PHINode>(own) || excerpt.is_whole_loop())) {
      builder.SetInsertPoint(blocks[part < Body ? part : Sink]);
      store(own);
    }
  }

  // The block's own condition, where the copy computes it.
  Value *condition() {
    auto *branch = dyn_cast<BranchInst>(excerpt.block->getTerminator());
    Value *own = branch && branch->isConditional() ? copies.lookup(excerpt.current(branch->getCondition(), version))
                                                   : nullptr;
    if (!own || part_of(own) != Body)
      return nullptr;
    readers.insert(branch);
    return own;
  }

  void connect(Value *flag, Value *test, BasicBlock *back) {
    BasicBlock *out = BasicBlock::Create(context, "out", draft);
    auto branch = [&](Part from, Value *on, BasicBlock *to, BasicBlock *otherwise) {
      BranchInst::Create(to, otherwise, on, blocks[from]);
    };
    auto erase = [&](Part part) { blocks[part]->eraseFromParent(); };
    if (loop) {
      branch(Early, flag, blocks[Setup], out);
      BranchInst::Create(blocks[Body], blocks[Setup]);
      branch(Body, test ? test : flag, back, blocks[After]);
      branch(After, flag, blocks[Sink], out);
    } else {
      branch(Early, flag, blocks[Body], out);
      branch(Body, test ? test : flag, blocks[Sink], out);
      erase(Setup);
      erase(After);
    }
    if (back == blocks[Latch])
      BranchInst::Create(blocks[Body], back);
    else
      erase(Latch);
    // The store keeps the sink, and with it the branches to it, whether or not there are results.
    builder.SetInsertPoint(blocks[Sink]);
    store(builder.getInt8(0));
    builder.CreateRetVoid();
    ReturnInst::Create(context, out);
  }

  Function *finish() {
    auto parameters = map_to_vector(inputs, [](auto &it) { return it->getType(); });
    auto *signature = FunctionType::get(builder.getVoidTy(), parameters, false);
    Function *function = Function::Create(signature, Function::ExternalLinkage, "copy", module);
    function->splice(function->end(), draft);
    draft->eraseFromParent();
    for (auto [placeholder, argument] : zip(inputs, function->args()))
      placeholder->replaceAllUsesWith(&argument);
    return function;
  }

public:
  Copier(const Excerpt &excerpt, Version version, Module &module)
      : excerpt(excerpt), version(version), loop(excerpt.loop), module(module), context(module.getContext()),
        builder(context), draft(Function::Create(FunctionType::get(builder.getVoidTy(), false),
                                                 Function::ExternalLinkage, "draft", module)) {
    for (Part part : {Early, Setup, Body, Latch, After, Sink})
      blocks[part] = BasicBlock::Create(context, part_names[part], draft);
    global("slot");
    for (Instruction *added : excerpt.added)
      if (auto *call = dyn_cast<IntrinsicInst>(added))
        new_callees.insert(call->getCalledFunction());
  }

  Function *run() {
    Value *flag = input(builder.getInt1Ty());
    bool is_faithful = true;
    for (auto [old, part] : excerpt.members)
      if (excerpt.exists(old, version))
        is_faithful &= add(*old, part);
    Value *test = condition();
    BasicBlock *back = loop ? close_loop() : nullptr;
    for (auto &member : excerpt.members)
      keep(member.first);
    for (auto &pair : excerpt.successors)
      if (!excerpt.members.contains(cast<Instruction>(pair.first)))
        keep(pair.first);
    connect(flag, test, back);
    Function *function = finish();
    return is_faithful ? function : nullptr;
  }
};

} // namespace

Function *copy(const Excerpt &excerpt, Version version, Module &module) {
  return Copier(excerpt, version, module).run();
}

} // namespace judge
