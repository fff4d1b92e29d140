// What the compressors' workloads share.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 1 << 22 };
static unsigned char input[CAPACITY], packed[2 * CAPACITY], unpacked[CAPACITY];

// Reads the files one after the other into `input`.
static size_t read_all(int count, char **paths) {
  size_t size = 0;
  for (int at = 0; at < count; at++) {
    FILE *file = fopen(paths[at], "rb");
    if (!file)
      exit(1);
    size += fread(input + size, 1, CAPACITY - size, file);
    fclose(file);
  }
  return size;
}

static unsigned long long digest(const unsigned char *bytes, size_t size) {
  unsigned long long sum = 0;
  while (size--)
    sum = sum * 1000003 + *bytes++;
  return sum;
}
