// LLVM's C API numbers the opcodes otherwise than its C++ one does.

#include <llvm-c/Core.h>
#include <llvm/IR/Instruction.h>

inline unsigned instruction_opcode(LLVMOpcode opcode) {
  switch (opcode) {
#define HANDLE_INST(number, name, type)                                                                                \
  case LLVM##name:                                                                                                     \
    return number;
#include <llvm/IR/Instruction.def>
  }
  llvm_unreachable("an opcode of the C API");
}
