// Exceptions, loops that vectorize, bit-fields, switches, and integers from one bit to very wide.
#include <stdint.h>
#include <stdio.h>

struct Packed {
  unsigned kind : 3;
  int offset : 11;
  bool last : 1;
};

struct Guard {
  short code;
  ~Guard() { printf("leaving %d\n", (int)(signed char)(code & 0x7f)); }
};

__attribute__((noinline)) static uint8_t checked(int16_t value) {
  if (value < 0)
    throw (uint8_t)-value;
  return (uint8_t)(value > 255 ? 255 : value);
}

__attribute__((noinline)) static void blend(uint8_t *out, const uint8_t *a, const int8_t *b, int count) {
  for (int at = 0; at < count; at++) {
    int sum = a[at] + (uint8_t)b[at];
    out[at] = (sum > 255 ? 255 : sum) ^ (uint8_t)(((uint8_t)b[at] | b[at]) >> 12);
  }
}

__attribute__((noinline)) unsigned both(uint8_t byte) { return byte | (int8_t)byte; }

static long classify(signed char letter, Packed packed) {
  switch (letter) {
  case 'a':
    return (long)packed.offset + packed.kind;
  case -3:
    return packed.last ? (short)packed.offset : (unsigned char)packed.kind;
  default:
    return (unsigned char)(letter == 'z') + (letter < 0);
  }
}

int main() {
  uint8_t a[100], out[100];
  int8_t b[100];
  uint64_t digest = 0;
  for (int at = 0; at < 100; at++)
    a[at] = at * 37, b[at] = at * 91;
  blend(out, a, b, 100);
  for (int at = 0; at < 100; at++) {
    unsigned _BitInt(700) huge = (unsigned _BitInt(700))(unsigned _BitInt(300))out[at] << 500;
    unsigned __int128 product = (unsigned __int128)digest * 0x9e3779b97f4a7c15u;
    digest = (uint64_t)(product >> 64) ^ (uint64_t)product ^ (uint64_t)(huge >> 499) ^ both(a[at]);
    digest += classify(b[at], {(unsigned)at & 7, at - 50, at % 3 == 0});
    try {
      Guard guard = {(short)(at * 300)};
      digest += checked(b[at] * 3);
    } catch (uint8_t negated) {
      digest ^= negated;
    }
  }
  printf("%llx\n", (unsigned long long)digest);
}
