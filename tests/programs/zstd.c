// Compresses the named files at every level, expands them again, and trains a dictionary on them.
#include "input.h"
#include "zdict.h"
#include "zstd.h"

int main(int count, char **paths) {
  size_t size = read_all(count - 1, paths + 1);
  for (int level = -3; level <= 19; level++) {
    size_t packed_size = ZSTD_compress(packed, sizeof packed, input, size, level);
    if (ZSTD_isError(packed_size) || ZSTD_decompress(unpacked, sizeof unpacked, packed, packed_size) != size)
      return 1;
    if (memcmp(input, unpacked, size))
      return 1;
    printf("%d %zu %llx\n", level, packed_size, digest(packed, packed_size));
  }
  size_t samples[500];
  for (int at = 0; at < 500; at++)
    samples[at] = size / 500;
  size_t dictionary = ZDICT_trainFromBuffer(packed, 1 << 14, input, samples, 500);
  if (ZDICT_isError(dictionary))
    return 1;
  printf("%zu %llx\n", dictionary, digest(packed, dictionary));
}
