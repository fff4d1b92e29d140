// A target's prices.

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include "../../llvm/shim/opcode.h"
#include "../../llvm/shim/versions.h"

using namespace llvm;
using TTI = TargetTransformInfo;

enum class Measure : int { Size, Latency, Throughput };

// An instruction, by its types alone. `lanes` is zero for a scalar.
struct Question {
  LLVMOpcode opcode;
  // For a call.
  Intrinsic::ID intrinsic;
  unsigned arity, width, operand_width, lanes;
  bool has_constant, reads_load, gives_float, reads_float;
  // Whether it is a `with.overflow` call.
  bool gives_pair;
};

// Has a context of its own, so that any thread may ask while the module is in use.
struct Processor {
  LLVMContext context;
  Module module{"", context};
  std::optional<TTI> info;
};

// `register_bits` is zero where loops are not priced by the back end.
struct VectorUnit {
  unsigned register_bits;
  bool is_aarch64;
};

extern "C" {

// Null if this LLVM has no such target.
TargetMachine *uncast_machine(const char *name) {
  Triple triple(Triple::normalize(name));
  // Plain RISC-V cannot even multiply.
  return any_version::target_machine(triple, triple.isRISCV() ? "+m,+c" : "");
}

void uncast_dispose_machine(TargetMachine *machine) { delete machine; }

// Whether two triples name one architecture.
bool uncast_same_architecture(const char *a, const char *b) {
  return Triple(Triple::normalize(a)).getArch() == Triple(Triple::normalize(b)).getArch();
}

// `attributes` has a line `name=value` for each attribute of a function that chooses the processor.
Processor *uncast_processor(TargetMachine *machine, const char *attributes) {
  auto *processor = new Processor;
  processor->module.setDataLayout(machine->createDataLayout());
  auto *type = FunctionType::get(Type::getVoidTy(processor->context), false);
  Function *function = Function::Create(type, Function::ExternalLinkage, "f", processor->module);
  for (StringRef line : split(attributes, '\n'))
    if (auto [name, value] = line.split('='); !name.empty())
      function->addFnAttr(name, value);
  processor->info.emplace(machine->getTargetTransformInfo(*function));
  return processor;
}

void uncast_dispose_processor(Processor *processor) { delete processor; }

// A back end may abort on vector code that it has no instructions for, so only those with SSE2 or NEON are asked.
VectorUnit uncast_vector_unit(TargetMachine *machine, Processor *processor) {
  const Triple &triple = machine->getTargetTriple();
  const char *needed = triple.getArch() == Triple::x86_64 ? "+sse2,-soft-float" : triple.isAArch64() ? "+neon" : nullptr;
  bool is_asked = needed && machine->getSubtargetImpl(*processor->module.begin())->checkFeatures(needed);
  unsigned bits = processor->info->getRegisterBitWidth(TTI::RGK_FixedWidthVector).getFixedValue();
  return {is_asked ? bits : 0, triple.isAArch64()};
}

// Appends the name of each feature that the processor has, and a line break.
void uncast_features(TargetMachine *machine, Processor *processor, void (*append)(void *, const char *, size_t),
                     void *text) {
  const TargetSubtargetInfo &subtarget = *machine->getSubtargetImpl(*processor->module.begin());
  for (const SubtargetFeatureKV &feature : subtarget.getAllProcessorFeatures())
    if (subtarget.hasFeature(feature.Value)) {
      std::string line = std::string(feature.Key) + "\n";
      append(text, line.data(), line.size());
    }
}

// Negative if the target cannot price the instruction.
int64_t uncast_price(Processor *processor, const Question *it, Measure measure) {
  auto type = [&](unsigned width, bool is_float = false) -> Type * {
    LLVMContext &context = processor->context;
    Type *element = !is_float     ? Type::getIntNTy(context, width)
                    : width == 16 ? Type::getHalfTy(context)
                    : width == 32 ? Type::getFloatTy(context)
                                  : Type::getDoubleTy(context);
    return it->lanes ? FixedVectorType::get(element, it->lanes) : element;
  };
  auto kind = measure == Measure::Size      ? TTI::TCK_CodeSize
              : measure == Measure::Latency ? TTI::TCK_Latency
                                            : TTI::TCK_RecipThroughput;
  const TTI &info = *processor->info;
  unsigned opcode = instruction_opcode(it->opcode);
  Type *result = type(it->width, it->gives_float), *operand = type(it->operand_width, it->reads_float);
  TTI::OperandValueInfo any = {}, last = {it->has_constant ? TTI::OK_UniformConstantValue : TTI::OK_AnyValue, TTI::OP_None};
  InstructionCost cost;
  if (Instruction::isCast(opcode)) {
    auto hint = it->reads_load && opcode != Instruction::Trunc ? TTI::CastContextHint::Normal : TTI::CastContextHint::None;
    cost = info.getCastInstrCost(opcode, result, operand, hint, kind);
  } else if (Instruction::isBinaryOp(opcode) || opcode == Instruction::FNeg) {
    cost = info.getArithmeticInstrCost(opcode, result, kind, any, last);
  } else if (opcode == Instruction::Call) {
    SmallVector<Type *> operands(it->arity, operand);
    if (is_contained({Intrinsic::abs, Intrinsic::ctlz, Intrinsic::cttz}, it->intrinsic))
      operands.push_back(Type::getInt1Ty(processor->context));
    Type *returned = it->gives_pair ? StructType::get(operand, result) : result;
    cost = info.getIntrinsicInstrCost({it->intrinsic, returned, operands}, kind);
  } else {
    auto predicate = it->reads_float ? CmpInst::FCMP_OLT : CmpInst::ICMP_EQ;
    cost = any_version::choice_cost(info, opcode, operand, type(1), predicate, kind, last);
  }
  return any_version::number(cost);
}
}
