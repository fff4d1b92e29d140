// Scales by alpha / 255, rounded to the nearest.
void fade(const unsigned char *in, const unsigned char *alpha, unsigned char *restrict out, long n) {
  for (long i = 0; i < n; i++) {
    int x = in[i] * alpha[i] + 128;
    out[i] = (x + (x >> 8)) >> 8;
  }
}
