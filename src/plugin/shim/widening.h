// Tells the vectorizer to take the loops that it declines only because their values are wide.

#pragma once

#include <llvm/Passes/PassBuilder.h>

namespace widening {
using namespace llvm;

// Runs just before the vectorizer. It changes no instruction: it only gives loops the hint of a width.
class Pass : public PassInfoMixin<Pass> {
  std::shared_ptr<void> host;
  // What the pipeline does from here on, as far as it bears on the body of a loop.
  FunctionPassManager vectorizer, cleanup;

  friend class Trial;

public:
  Pass(std::shared_ptr<void> host, PassBuilder &builder);

  static StringRef name() { return "uncast-widening"; }

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses);
};

} // namespace widening
