// Stands in for InstCombine, so that a fold can run against an installed LLVM. It offers the members of
// InstCombinerImpl that the folds use. The pass `fold<N>` applies the N-th fold once to each instruction, and
// `survey<N;M;...>` tries these folds on a whole module.
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/DomConditionCache.h"
#include "llvm/Analysis/InstructionSimplify.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Transforms/IPO/ExtractGV.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Utils/Cloning.h"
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

Fold foldWithNumber(StringRef Number) {
  {% for fold in folds %}
  if (Number == "{{ fold.number }}")
    return fold{{ fold.number }}::visit;
  {% endfor %}
  return nullptr;
}

// Returns how often the fold fired.
unsigned applyFold(Fold Visit, Function &F, FunctionAnalysisManager &Analyses) {
  auto &AC = Analyses.getResult<AssumptionAnalysis>(F);
  auto &DT = Analyses.getResult<DominatorTreeAnalysis>(F);
  DomConditionCache Conditions;
  for (BasicBlock &Block : F)
    if (auto *Branch = dyn_cast<BranchInst>(Block.getTerminator()); Branch && Branch->isConditional())
      Conditions.registerBranch(Branch);
  IRBuilder<> Builder(F.getContext());
  Combiner Own{Builder, AC, DT, SimplifyQuery(F.getDataLayout(), nullptr, &DT, &AC, nullptr, true, true, &Conditions)};
  unsigned Fires = 0;
  for (Instruction &I : make_early_inc_range(instructions(F))) {
    Builder.SetInsertPoint(&I);
    if (Visit(Own, I)) {
      ++Fires;
      RecursivelyDeleteTriviallyDeadInstructions(&I);
    }
  }
  if (Fires)
    Analyses.invalidate(F, PreservedAnalyses::none());
  return Fires;
}

struct FoldPass : PassInfoMixin<FoldPass> {
  Fold Visit;
  explicit FoldPass(Fold Visit) : Visit(Visit) {}

  // Leaves the functions called src_NAME alone, and names on stderr each function that it changes.
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &Analyses) {
    if (!F.getName().starts_with("src_") && applyFold(Visit, F, Analyses))
      errs() << "folded " << F.getName() << "\n";
    return PreservedAnalyses::none();
  }
};

// For each function where a fold fires, leaves a copy with that fold and one without any, and a line on stderr.
// All other functions lose their bodies, so later passes and the back end spend no time on them.
struct SurveyPass : PassInfoMixin<SurveyPass> {
  // A fold can expose itself again, but one that still fires after so many runs of InstCombine is being undone.
  static constexpr unsigned MaxRounds = 8;
  std::string Numbers;
  explicit SurveyPass(StringRef Numbers) : Numbers(Numbers) {}

  static void combine(Function &F, FunctionAnalysisManager &Analyses) {
    Analyses.invalidate(F, InstCombinePass().run(F, Analyses));
  }

  static Function *copyOf(Function &F) {
    ValueToValueMapTy Map;
    Function *Copy = CloneFunction(&F, Map);
    Copy->setLinkage(GlobalValue::ExternalLinkage);
    Copy->setName("uncast_copy");
    return Copy;
  }

  // Values without a name would get other numbers in each copy, and fill the diffs.
  static void nameValues(Function &F) {
    for (Argument &Parameter : F.args())
      if (!Parameter.hasName())
        Parameter.setName("a");
    for (BasicBlock &Block : F) {
      if (!Block.hasName())
        Block.setName("b");
      for (Instruction &I : Block)
        if (!I.hasName() && !I.getType()->isVoidTy())
          I.setName("v");
    }
  }

  void survey(Function &F, FunctionAnalysisManager &Analyses, std::vector<GlobalValue *> &Kept) {
    auto Keep = [&](Function *Copy) {
      Copy->setName("uncast_copy_" + Twine(Kept.size()));
      Kept.push_back(Copy);
    };
    combine(F, Analyses);
    nameValues(F);
    Function *Plain = nullptr, *Copy = copyOf(F);
    for (StringRef Number : split(Numbers, ';')) {
      Fold Visit = foldWithNumber(Number);
      unsigned Fires = applyFold(Visit, *Copy, Analyses), Again = Fires;
      if (!Fires)
        continue;
      for (unsigned Round = 0; Again && Round < MaxRounds; ++Round) {
        combine(*Copy, Analyses);
        Again = applyFold(Visit, *Copy, Analyses);
      }
      if (!Plain) {
        Keep(Plain = copyOf(F));
        combine(*Plain, Analyses);
      }
      Keep(Copy);
      errs() << "changed " << Number << " " << Fires << " " << (Again != 0) << " " << Plain->getName() << " "
             << Copy->getName() << " ";
      printEscapedString(F.getName(), errs());
      errs() << "\n";
      Copy = copyOf(F);
    }
    Analyses.clear(*Copy, Copy->getName());
    Copy->eraseFromParent();
  }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &Analyses) {
    auto &OfFunctions = Analyses.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    StripDebugInfo(M);
    std::vector<Function *> Originals;
    for (Function &F : M)
      if (!F.isDeclarationForLinker() && !F.hasOptNone())
        Originals.push_back(&F);
    std::vector<GlobalValue *> Kept;
    for (Function *F : Originals)
      survey(*F, OfFunctions, Kept);
    OfFunctions.clear();
    ExtractGVPass(Kept, /*deleteS=*/false, /*keepConstInit=*/true).run(M, Analyses);
    return PreservedAnalyses::none();
  }
};

void addPasses(PassBuilder &Builder) {
  using Elements = ArrayRef<PassBuilder::PipelineElement>;
  Builder.registerPipelineParsingCallback([](StringRef Name, FunctionPassManager &Passes, Elements) {
    Fold Visit = Name.consume_front("fold") ? foldWithNumber(Name) : nullptr;
    if (Visit)
      Passes.addPass(FoldPass(Visit));
    return Visit != nullptr;
  });
  Builder.registerPipelineParsingCallback([](StringRef Name, ModulePassManager &Passes, Elements) {
    bool IsSurvey = Name.consume_front("survey<") && Name.consume_back(">");
    if (IsSurvey)
      Passes.addPass(SurveyPass(Name));
    return IsSurvey;
  });
}

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() { return {LLVM_PLUGIN_API_VERSION, "folds", "1", addPasses}; }
