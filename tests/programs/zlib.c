// Compresses the named files at every level, and expands them again.
#include "input.h"
#include "zlib.h"

int main(int count, char **paths) {
  size_t size = read_all(count - 1, paths + 1);
  for (int level = 0; level <= 9; level++) {
    uLongf packed_size = sizeof packed, unpacked_size = sizeof unpacked;
    if (compress2(packed, &packed_size, input, size, level) || uncompress(unpacked, &unpacked_size, packed, packed_size))
      return 1;
    if (unpacked_size != size || memcmp(input, unpacked, size))
      return 1;
    printf("%d %lu %llx %lx\n", level, packed_size, digest(packed, packed_size), crc32(0, packed, packed_size));
  }
}
