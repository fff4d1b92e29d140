typedef unsigned char u8;

void darken(const u8 *in, u8 *out, int by, long n) {
  for (long i = 0; i < n; i++)
    out[i] = (in[i] * by + 128) >> 8;
}

void recolor(const u8 *in, const u8 *palette, u8 *out, long n) {
  for (long i = 0; i < n; i++)
    out[i] = palette[in[i]];
}

void mix(const u8 *a, const u8 *b, u8 *out) {
  for (int i = 0; i < 4; i++)
    out[i] = (a[i] * 77 + b[i] * 150 + a[i + 4] * 29 + 128) >> 8;
}
