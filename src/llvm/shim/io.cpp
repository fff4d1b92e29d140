// Reads, verifies and prints modules, where LLVM's C API would abort or lose something.

#include <llvm-c/Core.h>
#include <llvm/Analysis/ModuleSummaryAnalysis.h>
#include <llvm/Analysis/ProfileSummaryInfo.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Bitcode/LLVMBitCodes.h>
#include <llvm/Bitstream/BitstreamReader.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/TargetParser/Triple.h>

#include "versions.h"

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

// As in `opt`, a module that names a target but no data layout gets the target's layout.
std::optional<std::string> infer_layout(StringRef triple, StringRef layout) {
  if (triple.empty() || !layout.empty())
    return std::nullopt;
  return any_version::data_layout(Triple(triple));
}

// A summary says which functions refer to a symbol that is local to the module's assembly, so that no other module
// imports them. LLVM finds those symbols with the target's assembler, and takes for granted that it is registered.
void prepare_to_read_assembly(const Module &module) {
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  InitializeAllAsmParsers();
  Triple triple(module.getTargetTriple());
  std::string error;
  const Target *target = TargetRegistry::lookupTarget("", triple, error);
  if (!target || !target->hasMCAsmParser())
    report_fatal_error("its summary for link-time optimization needs an assembler for `" + Twine(triple.str()) + "`");
}
} // namespace

// What bitcode holds beside the module, for link-time optimization. Reading the module drops both.
struct LinkData {
  bool has_summary, has_hash;
};

extern "C" {

// Returns null, with a message, unless the bytes are a valid module. Debug information that is outdated
// or invalid is dropped with a message, as `opt` does.
Module *uncast_parse(LLVMContext *context, const char *data, size_t size, const char *name, Append append,
                     void *message) {
  Sink errors(append, message);
  SMDiagnostic diagnostic;
  auto buffer = MemoryBuffer::getMemBufferCopy(StringRef(data, size), name);
  auto module = parseIR(*buffer, diagnostic, *context, ParserCallbacks(infer_layout));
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

// LLVM has no call that tells whether there is a hash, so this looks through the records of the module's block.
void uncast_link_data(const unsigned char *data, size_t size, LinkData *found) {
  *found = {};
  const unsigned char *end = data + size;
  if (size < 4 || !isBitcode(data, end) || (isBitcodeWrapper(data, end) && SkipBitcodeWrapperHeader(data, end, true)))
    return;
  BitstreamCursor stream(ArrayRef<uint8_t>(data + 4, end));
  while (auto entry = expectedToOptional(stream.advance())) {
    if (entry->Kind == BitstreamEntry::Record) {
      found->has_hash |= expectedToOptional(stream.skipRecord(entry->ID)) == unsigned(bitc::MODULE_CODE_HASH);
    } else if (entry->Kind == BitstreamEntry::SubBlock) {
      found->has_summary |=
          entry->ID == bitc::GLOBALVAL_SUMMARY_BLOCK_ID || entry->ID == bitc::FULL_LTO_GLOBALVAL_SUMMARY_BLOCK_ID;
      if (errorToBool(entry->ID == bitc::MODULE_BLOCK_ID ? stream.EnterSubBlock(entry->ID) : stream.SkipBlock()))
        return;
    } else {
      return;
    }
  }
}

bool uncast_verify_function(Function *function, Append append, void *message) {
  Sink errors(append, message);
  return !verifyFunction(*function, &errors);
}

// Bitcode keeps the order of use lists, on which the machine code depends. The summary and the hash describe
// the code, so they are computed again.
void uncast_write(Module *module, bool bitcode, const LinkData *link, Append append, void *bytes) {
  Sink out(append, bytes);
  if (!bitcode)
    return module->print(out, nullptr);
  std::optional<ModuleSummaryIndex> summary;
  if (link->has_summary) {
    if (!module->getModuleInlineAsm().empty())
      prepare_to_read_assembly(*module);
    ProfileSummaryInfo profile(*module);
    summary.emplace(buildModuleSummaryIndex(*module, /*GetBFICallback=*/nullptr, &profile));
  }
  WriteBitcodeToFile(*module, out, /*ShouldPreserveUseListOrder=*/true, summary ? &*summary : nullptr, link->has_hash);
}

void uncast_print_operand(Value *value, Append append, void *text) {
  Sink out(append, text);
  value->printAsOperand(out, /*PrintType=*/false);
}
}
