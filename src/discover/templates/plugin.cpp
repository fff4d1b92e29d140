// Stands in for InstCombine, so that a fold can run against an installed LLVM. It offers the members of
// InstCombinerImpl that the folds use. The pass `fold<N>` applies the N-th fold once to each instruction.
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/DomConditionCache.h"
#include "llvm/Analysis/InstructionSimplify.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

struct Combiner {
  IRBuilder<> &Builder;
  AssumptionCache &AC;
  DominatorTree &DT;
  SimplifyQuery SQ;

  Instruction *replaceInstUsesWith(Instruction &I, Value *V) {
    if (V->use_empty() && isa<Instruction>(V) && !V->hasName())
      V->takeName(&I);
    I.replaceAllUsesWith(V);
    return &I;
  }

  void addToWorklist(Instruction *) {}

  bool MaskedValueIsZero(const Value *V, const APInt &Mask, const Instruction *At) {
    return llvm::MaskedValueIsZero(V, Mask, SQ.getWithInstruction(At));
  }

  unsigned ComputeMaxSignificantBits(const Value *V, const Instruction *At) {
    return llvm::ComputeMaxSignificantBits(V, SQ.DL, &AC, At, &DT);
  }

  // The tests start from native types, and InstCombine moves those only to other native types.
  bool shouldChangeType(Type *, Type *To) { return SQ.DL.isLegalInteger(To->getScalarSizeInBits()); }
};

using Fold = Instruction *(*)(Combiner &, Instruction &);

{% for fold in folds %}
#line 1 "fold-{{ fold.number }}"
namespace fold{{ fold.number }} {
struct InstCombinerImpl : Combiner {
  {% for function in fold.functions %}Instruction *{{ function.name }}({{ function.class }} &I);{% endfor %}
};

{{ fold.cpp }}
Instruction *visit(Combiner &Base, Instruction &I) {
  InstCombinerImpl Own{Base};
  {% for function in fold.functions %}
  if (auto *Root = dyn_cast<{{ function.class }}>(&I))
    if (Instruction *Changed = Own.{{ function.name }}(*Root))
      return Changed;
  {% endfor %}
  return nullptr;
}
}
{% endfor %}
#line 1 "plugin"

struct FoldPass : PassInfoMixin<FoldPass> {
  Fold Visit;
  explicit FoldPass(Fold Visit) : Visit(Visit) {}

  // Leaves the functions called src_NAME alone, and names on stderr each function that it changes.
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &Analyses) {
    if (F.getName().starts_with("src_"))
      return PreservedAnalyses::all();
    auto &AC = Analyses.getResult<AssumptionAnalysis>(F);
    auto &DT = Analyses.getResult<DominatorTreeAnalysis>(F);
    DomConditionCache Conditions;
    for (BasicBlock &Block : F)
      if (auto *Branch = dyn_cast<BranchInst>(Block.getTerminator()); Branch && Branch->isConditional())
        Conditions.registerBranch(Branch);
    SimplifyQuery Query(F.getDataLayout(), nullptr, &DT, &AC, nullptr, true, true, &Conditions);
    for (Instruction &I : make_early_inc_range(instructions(F))) {
      IRBuilder<> Builder(&I);
      Combiner Own{Builder, AC, DT, Query};
      if (Visit(Own, I)) {
        errs() << "folded " << F.getName() << "\n";
        RecursivelyDeleteTriviallyDeadInstructions(&I);
      }
    }
    return PreservedAnalyses::none();
  }
};

bool addPass(StringRef Name, FunctionPassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
  {% for fold in folds %}
  if (Name == "fold{{ fold.number }}") {
    Passes.addPass(FoldPass(fold{{ fold.number }}::visit));
    return true;
  }
  {% endfor %}
  return false;
}

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "folds", "1", [](PassBuilder &Builder) { Builder.registerPipelineParsingCallback(addPass); }};
}
