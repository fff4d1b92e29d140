// An integer of up to 256 bits, as the Rust side holds it.

#include <algorithm>
#include <llvm/ADT/APInt.h>

struct Words {
  uint64_t limbs[4];
};

inline Words words(const llvm::APInt &number) {
  Words result = {};
  std::copy_n(number.getRawData(), std::min(number.getNumWords(), 4u), result.limbs);
  return result;
}
