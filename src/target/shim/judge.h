// What the parts of the judge share. `excerpt.cpp` chooses the code that a change bears on, `copy.cpp` makes a function
// of it, `judge.cpp` compiles that, and `meter.cpp` reads the scheduling models.

#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/IR/Instruction.h>
#include <optional>

namespace llvm {
class DominatorTree;
class Loop;
class LoopInfo;
class MachineFunction;
class ScalarEvolution;
} // namespace llvm

struct Analyses;

extern "C" {
llvm::DominatorTree *uncast_dominators(Analyses *);
llvm::LoopInfo *uncast_loops(Analyses *);
llvm::ScalarEvolution *uncast_evolution(Analyses *);
}

namespace judge {
using namespace llvm;

template <class T> struct List {
  const T *first;
  size_t count;

  const T *begin() const { return first; }
  const T *end() const { return first + count; }
};

struct Replacement {
  Value *old, *successor;
};

struct Change {
  BasicBlock *block;
  // `dying` is what a commit would erase, old or new.
  List<Instruction *> added, dying;
  List<Replacement> replaced;
};

enum Version { Without, With };

// The blocks of a copy, in their order.
enum Part {
  // Before the loop around the block's own. If the block is in no loop, before the block.
  Early,
  // Before the block's loop.
  Setup,
  Body,
  // After the block's loop.
  After,
  // These two are not priced. One stands for the rest of the loop, and the other for the users of the results.
  Latch,
  Sink,
};
constexpr unsigned priced_parts = Latch;
constexpr const char *part_names[] = {"early", "setup", "body", "after", "latch", "sink"};

// Lower bounds on the cycles of a part.
struct Bounds {
  // To issue all micro-operations, and for the busiest group of execution units.
  double issue, busiest;
  // The longest chain of dependent instructions, and the longest that goes round the loop.
  double path, carried;
};

struct Reading {
  Bounds parts[2][priced_parts];
  // How many of the two rows are filled in.
  unsigned models;
  // Of all priced parts, and of the body alone.
  unsigned instructions, body_instructions;
  unsigned constant_bytes;
  // Conditional branches beside those that part the blocks of the copy.
  unsigned branches;
  // Loads that must wait for a recent store to reach the cache.
  unsigned stalls;
};

// Of the loop that a block is in. A number is zero if it is not known.
struct Trips {
  bool is_loop;
  unsigned exact, most;
  // How many iterations of the original loop one round does, if the vectorizer made it.
  unsigned vector_step;
};

// The instructions of the real function that are copied, for either version.
struct Excerpt {
  BasicBlock *block;
  // The innermost one around the block, or null.
  Loop *loop;
  // Operands come before their users, except for phis.
  MapVector<Instruction *, Part> members;
  DenseSet<Instruction *> added, dying;
  MapVector<Value *, Value *> successors;

  // Empty if the code is too long, or if the change adds to another loop.
  static std::optional<Excerpt> of(const Change &, Analyses *);

  bool is_whole_loop() const;

  bool exists(Instruction *instruction, Version version) const {
    return !(version == With ? dying : added).contains(instruction);
  }

  Value *current(Value *value, Version version) const {
    Value *successor = version == With ? successors.lookup(value) : nullptr;
    return successor ? successor : value;
  }
};

// Whether it leaves no machine code, as a lifetime marker does.
bool is_annotation(const Instruction &);
// Whether it calls a function, and so ends the life of every vector register.
bool is_real_call(const Instruction &);

unsigned count_stalls(const Excerpt &, Version, Analyses *);

// A function in `module`, which has a context of its own. Null if the code that changes cannot be copied.
Function *copy(const Excerpt &, Version, Module &module);

// Of a copy whose registers are allocated.
Reading measure(MachineFunction &);

} // namespace judge
