// Reads what compiled code costs from scheduling models.

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/CodeGen/MachineConstantPool.h>
#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/CodeGen/TargetSchedule.h>
#include <llvm/IR/Function.h>

#include "judge.h"

namespace judge {
namespace {

// Of a routine of the compiler's library, such as a wide division.
constexpr unsigned library_call_cycles = 20;
// Of a copy between an integer and a vector register. Renaming makes any other copy free.
constexpr unsigned crossing_latency = 3;
// After this many rounds, only the chains that go round a loop still grow.
constexpr unsigned settling_rounds = 4;

// Code that is tuned for no processor runs on those of several makers, so a common one of each stands for them.
SmallVector<const MCSchedModel *, 2> models(const MachineFunction &function) {
  const TargetSubtargetInfo &subtarget = function.getSubtarget();
  StringRef name = subtarget.getTuneCPU();
  if (Attribute tuning = function.getFunction().getFnAttribute("tune-cpu"); !tuning.isValid())
    name = function.getFunction().getFnAttribute("target-cpu").getValueAsString();
  bool is_generic = name.empty() || name == "generic" || name.starts_with("x86-64");
  if (!is_generic && subtarget.getSchedModel().hasInstrSchedModel())
    return {&subtarget.getSchedModel()};
  auto of = [&](StringRef processor) { return &subtarget.getSchedModelForCPU(processor); };
  if (subtarget.getTargetTriple().isAArch64())
    return {of("neoverse-n1"), of("neoverse-v2")};
  return {of("icelake-server"), of(subtarget.checkFeatures("+avx512f") ? "znver4" : "znver3")};
}

// An operand of the instruction at an index.
struct Place {
  unsigned index, operand;
};

struct Dependence {
  Place from, to;
  // Whether it reaches into the next round, and whether it goes through a spill slot.
  bool is_carried, is_spill;
};

// The instructions of a part in their order. Those of the latch follow the body's, and cost nothing.
struct Code {
  SmallVector<const MachineInstr *> instructions;
  unsigned priced = 0;
  // In the order of their readers.
  SmallVector<Dependence> dependences;

  void find_dependences(const TargetRegisterInfo &registers, bool is_loop) {
    // For each register unit, and each stack slot from `slots` down, its last writer and whether that is of this round.
    DenseMap<int64_t, std::pair<Place, bool>> writers;
    constexpr int64_t slots = -(int64_t(1) << 32);
    auto visit = [&](unsigned index, bool writes, auto action) {
      const MachineInstr &instruction = *instructions[index];
      for (const MachineOperand &operand : instruction.operands()) {
        Place place{index, operand.getOperandNo()};
        if (operand.isFI() && (writes ? instruction.mayStore() : instruction.mayLoad()))
          action(slots - operand.getIndex(), place);
        if (operand.isReg() && operand.getReg().isPhysical() && (writes ? operand.isDef() : operand.readsReg()))
          for (auto unit : registers.regunits(operand.getReg().asMCReg()))
            action(int64_t(unit), place);
      }
    };
    for (unsigned index = 0; is_loop && index < instructions.size(); ++index)
      visit(index, true, [&](int64_t unit, Place place) { writers[unit] = {place, false}; });
    for (unsigned index = 0; index < instructions.size(); ++index) {
      visit(index, false, [&](int64_t unit, Place place) {
        if (auto found = writers.find(unit); found != writers.end())
          dependences.push_back({found->second.first, place, !found->second.second, unit < 0});
      });
      visit(index, true, [&](int64_t unit, Place place) { writers[unit] = {place, true}; });
    }
  }
};

bool crosses_register_files(const MachineInstr &copy, const TargetRegisterInfo &registers) {
  Register to = copy.getOperand(0).getReg(), from = copy.getOperand(1).getReg();
  return none_of(registers.regclasses(), [&](const TargetRegisterClass *kind) { return kind->contains(to, from); });
}

class Meter {
  TargetSchedModel model;
  const TargetRegisterInfo &registers;

  unsigned latency(const Code &code, const Dependence &edge) const {
    const MachineInstr &writer = *code.instructions[edge.from.index];
    if (edge.from.index >= code.priced || writer.isMetaInstruction())
      return 0;
    if (writer.isCopy())
      return crosses_register_files(writer, registers) ? crossing_latency : 0;
    if (edge.is_spill)
      return model.computeInstrLatency(&writer);
    return model.computeOperandLatency(&writer, edge.from.operand, code.instructions[edge.to.index], edge.to.operand);
  }

  void add_throughput(const Code &code, Bounds &bounds) const {
    std::vector<double> busy(model.getNumProcResourceKinds());
    double operations = 0;
    for (const MachineInstr *instruction : ArrayRef(code.instructions).take_front(code.priced)) {
      if (instruction->isMetaInstruction())
        continue;
      if (instruction->isCall() && instruction->getOperand(0).isSymbol())
        operations += library_call_cycles * model.getIssueWidth();
      const MCSchedClassDesc *kind = model.resolveSchedClass(instruction);
      if (instruction->isCopy() || !kind->isValid()) {
        ++operations;
        continue;
      }
      operations += kind->NumMicroOps;
      for (auto &use : make_range(model.getWriteProcResBegin(kind), model.getWriteProcResEnd(kind)))
        busy[use.ProcResourceIdx] += double(use.ReleaseAtCycle) / model.getProcResource(use.ProcResourceIdx)->NumUnits;
    }
    bounds.issue = operations / model.getIssueWidth();
    bounds.busiest = *max_element(busy);
  }

  void add_latency(const Code &code, bool is_loop, Bounds &bounds) const {
    auto latencies = map_to_vector(code.dependences, [&](const Dependence &edge) { return latency(code, edge); });
    // The cycle at which each instruction can start, given enough execution units.
    std::vector<unsigned> starts(code.instructions.size());
    auto run_rounds = [&](unsigned count, bool follows_another) {
      for (unsigned round = 0; round < count; ++round)
        for (unsigned next = 0; next < latencies.size();) {
          unsigned reader = code.dependences[next].to.index, start = 0;
          for (; next < latencies.size() && code.dependences[next].to.index == reader; ++next)
            if (follows_another || !code.dependences[next].is_carried)
              start = std::max(start, starts[code.dependences[next].from.index] + latencies[next]);
          starts[reader] = start;
        }
    };
    run_rounds(1, false);
    for (unsigned index = 0; index < code.priced; ++index)
      if (const MachineInstr *instruction = code.instructions[index]; !instruction->isCall())
        bounds.path = std::max<double>(bounds.path, starts[index] + model.computeInstrLatency(instruction));
    if (!is_loop)
      return;
    run_rounds(settling_rounds, true);
    std::vector<unsigned> settled = starts;
    run_rounds(settling_rounds, true);
    for (auto [start, earlier] : zip(starts, settled))
      bounds.carried = std::max(bounds.carried, double(start - earlier) / settling_rounds);
  }

public:
  Meter(const TargetSubtargetInfo &subtarget, const MCSchedModel &processor) : registers(*subtarget.getRegisterInfo()) {
    model.init(&subtarget);
    // A target's models share their tables, and a subtarget for each would take longer to make than a loop to compile.
    const_cast<MCSchedModel &>(*model.getMCSchedModel()) = processor;
  }

  Bounds read(const Code &code, bool is_loop) const {
    Bounds bounds{};
    add_throughput(code, bounds);
    add_latency(code, is_loop, bounds);
    return bounds;
  }
};

} // namespace

Reading measure(MachineFunction &function) {
  Reading reading{};
  Code codes[priced_parts];
  bool is_loop = false;
  Part part = Early;
  for (MachineBasicBlock &block : function) {
    // A block that the back end split off follows its origin.
    if (const BasicBlock *origin = block.getBasicBlock())
      if (auto name = find(part_names, origin->getName()); name != std::end(part_names))
        part = Part(name - part_names);
    is_loop |= part == Setup || part == After;
    if (part == Sink)
      break;
    Code &code = codes[part == Latch ? Body : part];
    for (MachineInstr &instruction : block) {
      reading.branches += instruction.isConditionalBranch();
      if (instruction.isReturn() || (instruction.isBranch() && !(is_loop && instruction.isConditionalBranch())))
        continue;
      code.instructions.push_back(&instruction);
      if (part != Latch) {
        code.priced = code.instructions.size();
        reading.instructions += !instruction.isMetaInstruction();
        reading.body_instructions += !instruction.isMetaInstruction() && part == Body;
      }
    }
  }
  for (const MachineConstantPoolEntry &constant : function.getConstantPool()->getConstants())
    reading.constant_bytes += constant.getSizeInBytes(function.getDataLayout());
  const TargetSubtargetInfo &subtarget = function.getSubtarget();
  for (unsigned index = 0; index < priced_parts; ++index)
    codes[index].find_dependences(*subtarget.getRegisterInfo(), is_loop && index == Body);
  for (const MCSchedModel *processor : models(function)) {
    Meter meter(subtarget, *processor);
    for (unsigned index = 0; index < priced_parts; ++index)
      reading.parts[reading.models][index] = meter.read(codes[index], is_loop && index == Body);
    ++reading.models;
  }
  return reading;
}

} // namespace judge
