// C computes this in 32 bits, and 16 are enough.
__attribute__((noinline)) void fade(const unsigned char *a, const unsigned char *b, unsigned char *out, int weight,
                                    long n) {
  for (long i = 0; i < n; i++)
    out[i] = (a[i] * (256 - weight) + b[i] * weight + 128) >> 8;
}
