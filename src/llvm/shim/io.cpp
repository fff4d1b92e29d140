// Reads, verifies and prints modules, where LLVM's C API would abort or lose something.

#include <llvm-c/Core.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/raw_ostream.h>

using namespace llvm;

// Hands bytes to a Rust `Vec<u8>`.
using Append = void (*)(void *, const char *, size_t);

namespace {
class Sink final : public raw_ostream {
  Append append;
  void *bytes;
  uint64_t position = 0;

  void write_impl(const char *data, size_t size) override {
    append(bytes, data, size);
    position += size;
  }
  uint64_t current_pos() const override { return position; }

public:
  Sink(Append append, void *bytes) : append(append), bytes(bytes) {}
  ~Sink() override { flush(); }
};
} // namespace

extern "C" {

// Returns null, with a message, unless the bytes are a valid module. Debug information that is outdated
// or invalid is dropped with a message, as `opt` does.
Module *uncast_parse(LLVMContext *context, const char *data, size_t size, const char *name, Append append,
                     void *message) {
  Sink errors(append, message);
  SMDiagnostic diagnostic;
  auto buffer = MemoryBuffer::getMemBufferCopy(StringRef(data, size), name);
  auto module = parseIR(*buffer, diagnostic, *context);
  if (!module) {
    diagnostic.print(nullptr, errors, /*ShowColors=*/false, /*ShowKindLabel=*/false);
    return nullptr;
  }
  bool broken_debug_info = false;
  std::string problems;
  raw_string_ostream verifier(problems);
  if (verifyModule(*module, &verifier, &broken_debug_info)) {
    errors << name << ": invalid IR";
    for (Function &function : *module)
      if (!function.isDeclaration() && verifyFunction(function)) {
        errors << " in function @" << function.getName();
        break;
      }
    errors << ": " << problems;
    return nullptr;
  }
  bool outdated = getDebugMetadataVersionFromModule(*module) != DEBUG_METADATA_VERSION;
  if ((broken_debug_info || outdated) && StripDebugInfo(*module))
    errors << name << ": dropped debug information that is invalid or of an old version";
  return module.release();
}

// The program that wrote some bitcode, such as `LLVM22.1.0`.
void uncast_producer(const char *data, size_t size, Append append, void *name) {
  if (auto producer = expectedToOptional(getBitcodeProducerString({StringRef(data, size), ""})))
    append(name, producer->data(), producer->size());
}

bool uncast_verify_function(Function *function, Append append, void *message) {
  Sink errors(append, message);
  return !verifyFunction(*function, &errors);
}

// Bitcode keeps the order of use lists, on which the machine code depends.
void uncast_write(Module *module, bool bitcode, Append append, void *bytes) {
  Sink out(append, bytes);
  if (bitcode)
    WriteBitcodeToFile(*module, out, /*ShouldPreserveUseListOrder=*/true);
  else
    module->print(out, nullptr);
}

void uncast_print_operand(Value *value, Append append, void *text) {
  Sink out(append, text);
  value->printAsOperand(out, /*PrintType=*/false);
}
}
