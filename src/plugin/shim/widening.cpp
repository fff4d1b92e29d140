// The vectorizer prices a loop in the widths that C gave it, and so declines some whose narrow code would be fast, or
// gives them few lanes. Such a loop is vectorized in two copies of its function, as LLVM would and with more lanes. The
// real loop gets the hint only if the second is far faster once uncast has rewritten both.

#include "widening.h"

#include <llvm/Analysis/LoopAccessAnalysis.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

extern "C" {
// The bytes of a vector register. Zero if the function is not to get new vector code.
unsigned uncast_host_register_bytes(void *host, llvm::Function *function);
// Of one round of a loop of one block, once that is rewritten. Zero if it cannot be priced.
double uncast_host_cycles(void *host, llvm::Function *function, llvm::BasicBlock *block);
}

namespace widening {
namespace {

// A trial leaves out unrolling and the vectorizer's tests of pointers, and short runs never reach the vector loop.
constexpr double min_gain = 1.5;
// Each trial copies the whole function.
constexpr unsigned max_instructions = 2000;
// A vector loop with fewer lanes than this was cut down for the width of its values.
constexpr unsigned few_lanes = 8;
// Marks the loops of a trial, and those that the vectorizer makes of them.
constexpr const char *tag = "uncast.trial";

struct Candidate {
  Loop *loop;
  // Of its narrowest load that is extended.
  unsigned bytes;
  // The width to ask for, or zero.
  unsigned lanes = 0;
  // Of one iteration without the hint.
  double cycles = 0;
};

// A hint of a width also lets the vectorizer reorder sums of floats, and those get no narrower anyway.
bool is_plain(Instruction &it) {
  return !it.getType()->isFloatingPointTy() && !it.getType()->isVectorTy() &&
         (!isa<CallBase>(it) || isa<IntrinsicInst>(it));
}

unsigned narrowest_extended_load(BasicBlock &block) {
  unsigned bytes = 0;
  for (Instruction &it : block)
    if (isa<ZExtInst, SExtInst>(it) || (isa<CmpInst>(it) && any_of(it.users(), IsaPred<ZExtInst, SelectInst>)))
      if (auto *load = dyn_cast<LoadInst>(it.getOperand(0)))
        for (unsigned own : {2u, 1u})
          if (load->getType()->isIntegerTy(8 * own) && (bytes == 0 || own < bytes))
            bytes = own;
  return bytes;
}

// Whether each address moves by a constant or not at all. Any other access is made lane by lane.
bool has_strides(Loop &loop, ScalarEvolution &scalars) {
  return all_of(*loop.getHeader(), [&](Instruction &it) {
    Value *pointer = getLoadStorePointerOperand(&it);
    if (!pointer || scalars.isLoopInvariant(scalars.getSCEV(pointer), &loop))
      return !pointer || isa<LoadInst>(it);
    auto *moving = dyn_cast<SCEVAddRecExpr>(scalars.getSCEV(pointer));
    return moving && isa<SCEVConstant>(moving->getOperand(1));
  });
}

bool has_hints(Loop &loop) {
  return hasVectorizeTransformation(&loop) != TM_Unspecified ||
         findStringMetadataForLoop(&loop, "llvm.loop.vectorize.width") ||
         findStringMetadataForLoop(&loop, "llvm.loop.interleave.count");
}

void ask_for(Loop &loop, unsigned lanes) {
  addStringMetadataToLoop(&loop, "llvm.loop.vectorize.width", lanes);
  addStringMetadataToLoop(&loop, "llvm.loop.interleave.count", 1);
}

// The compiler is not to print remarks on code that it throws away.
class Silence {
  struct Deaf final : DiagnosticHandler {
    bool handleDiagnostics(const DiagnosticInfo &) override { return true; }
  };
  LLVMContext &context;
  std::unique_ptr<DiagnosticHandler> handler;

public:
  explicit Silence(LLVMContext &context) : context(context), handler(context.getDiagnosticHandler()) {
    context.setDiagnosticHandler(std::make_unique<Deaf>());
  }
  // A context does not tell whether it filtered remarks. Filters drop only those that nobody asked for.
  ~Silence() { context.setDiagnosticHandler(std::move(handler), /*RespectFilters=*/true); }
};

} // namespace

// A copy of a function in which only the candidates were given to the vectorizer.
class Trial {
  Pass &pass;
  FunctionAnalysisManager &analyses;
  Silence silence;
  Function *copy;
  bool is_clean = false;

  // The first loop that was made of the candidate, which is the one that does most iterations.
  Loop *successor(unsigned index) {
    for (Loop *loop : analyses.getResult<LoopAnalysis>(*copy).getLoopsInPreorder())
      if (getOptionalIntLoopAttribute(loop, tag) == int(index))
        return loop->getNumBlocks() == 1 ? loop : nullptr;
    return nullptr;
  }

public:
  Trial(Pass &pass, Function &function, FunctionAnalysisManager &analyses, ArrayRef<Candidate> candidates)
      : pass(pass), analyses(analyses), silence(function.getContext()) {
    ValueToValueMapTy copies;
    copy = CloneFunction(&function, copies);
    copy->setName(function.getName() + "." + tag);
    stripDebugInfo(*copy);
    LoopInfo &loops = analyses.getResult<LoopAnalysis>(*copy);
    for (auto [index, candidate] : enumerate(candidates)) {
      Loop &loop = *loops.getLoopFor(cast<BasicBlock>(copies[candidate.loop->getHeader()]));
      addStringMetadataToLoop(&loop, tag, index);
      if (candidate.lanes != 0)
        ask_for(loop, candidate.lanes);
    }
    for (Loop *loop : loops.getLoopsInPreorder())
      if (!findStringMetadataForLoop(loop, tag))
        addStringMetadataToLoop(loop, "llvm.loop.isvectorized", 1);
    pass.vectorizer.run(*copy, analyses);
  }

  ~Trial() {
    analyses.clear(*copy, copy->getName());
    copy->eraseFromParent();
  }

  // How many iterations of the candidate one round does. Zero if that is not known.
  unsigned step(unsigned index) {
    Loop *loop = successor(index);
    if (!loop || !getBooleanLoopAttribute(loop, "llvm.loop.isvectorized"))
      return loop != nullptr;
    if (ICmpInst *test = loop->getLatchCmpInst())
      for (Value *operand : test->operands())
        if (auto *moving =
                dyn_cast<SCEVAddRecExpr>(analyses.getResult<ScalarEvolutionAnalysis>(*copy).getSCEV(operand)))
          if (auto *step = dyn_cast<SCEVConstant>(moving->getOperand(1)); step && step->getAPInt().isIntN(16))
            return step->getAPInt().getZExtValue();
    return 0;
  }

  // Of one iteration of the candidate. Zero if it cannot be priced.
  double cycles(unsigned index) {
    if (!std::exchange(is_clean, true))
      pass.cleanup.run(*copy, analyses);
    unsigned iterations = step(index);
    return iterations ? uncast_host_cycles(pass.host.get(), copy, successor(index)->getHeader()) / iterations : 0;
  }
};

Pass::Pass(std::shared_ptr<void> host, PassBuilder &builder) : host(host) {
  cantFail(builder.parsePassPipeline(vectorizer, "loop(loop-rotate),loop-vectorize"));
  cantFail(builder.parsePassPipeline(cleanup, "instcombine<no-verify-fixpoint>,simplifycfg,slp-vectorizer,"
                                              "vector-combine,"
                                              "instcombine<no-verify-fixpoint>,loop-mssa(licm),instsimplify,simplifycfg"));
}

PreservedAnalyses Pass::run(Function &function, FunctionAnalysisManager &analyses) {
  SmallVector<Candidate> candidates;
  for (Loop *loop : analyses.getResult<LoopAnalysis>(function).getLoopsInPreorder()) {
    unsigned bytes = loop->getNumBlocks() == 1 ? narrowest_extended_load(*loop->getHeader()) : 0;
    if (bytes != 0 && !has_hints(*loop) && all_of(*loop->getHeader(), is_plain))
      candidates.push_back({loop, bytes});
  }
  auto is_taken = [](BasicBlock &block) { return block.hasAddressTaken(); };
  if (candidates.empty() || function.getInstructionCount() > max_instructions || any_of(function, is_taken))
    return PreservedAnalyses::all();
  unsigned register_bytes = uncast_host_register_bytes(host.get(), &function);
  erase_if(candidates, [&](Candidate &it) {
    if (register_bytes == 0)
      return true;
    ScalarEvolution &scalars = analyses.getResult<ScalarEvolutionAnalysis>(function);
    unsigned most = scalars.getSmallConstantMaxTripCount(it.loop);
    return (most != 0 && most < 2 * register_bytes) || !has_strides(*it.loop, scalars) ||
           isa<SCEVCouldNotCompute>(scalars.getBackedgeTakenCount(it.loop));
  });
  if (candidates.empty())
    return PreservedAnalyses::all();

  {
    Trial plain(*this, function, analyses, candidates);
    for (auto [index, it] : enumerate(candidates)) {
      // A loop that stores fills its registers with 16-bit values, and one that only sums with what it loads.
      bool stores = any_of(*it.loop->getHeader(), IsaPred<StoreInst>);
      unsigned step = plain.step(index), lanes = register_bytes / (stores ? 2 : it.bytes);
      if (step != 0 && step < (stores ? few_lanes : lanes))
        it.lanes = lanes;
    }
    for (auto [index, it] : enumerate(candidates))
      it.cycles = it.lanes != 0 ? plain.cycles(index) : 0;
  }
  erase_if(candidates, [](Candidate &it) { return it.cycles == 0; });
  if (candidates.empty())
    return PreservedAnalyses::all();

  Trial wide(*this, function, analyses, candidates);
  for (auto [index, it] : enumerate(candidates))
    if (double cycles = wide.step(index) == it.lanes ? wide.cycles(index) : 0;
        cycles != 0 && cycles * min_gain < it.cycles)
      ask_for(*it.loop, it.lanes);
  // No analysis reads these hints.
  return PreservedAnalyses::all();
}

} // namespace widening
