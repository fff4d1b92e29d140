// Small loops over bytes and shorts, written as portable C usually is. `make bench-details` races them with and
// without the plugin. Each reads from `a` and `b`, writes to `out`, and takes a parameter `k` from 1 to 255.

#include <stdint.h>

#define KERNEL(name, In, Out) void name(const In *restrict a, const In *restrict b, Out *restrict out, int k, int n)
#define EACH(i) for (long i = 0; i < n; i++)

static inline int clamp(int value, int low, int high) { return value < low ? low : value > high ? high : value; }

KERNEL(crossfade, uint8_t, uint8_t) {
  EACH(i) out[i] = (a[i] * (256 - k) + b[i] * k + 128) >> 8;
}

KERNEL(brighten, uint8_t, uint8_t) {
  EACH(i) out[i] = clamp(a[i] + b[i], 0, 255);
}

KERNEL(difference, uint8_t, uint8_t) {
  EACH(i) out[i] = clamp(4 * __builtin_abs(a[i] - b[i]), 0, 255);
}

KERNEL(sharpen, uint8_t, uint8_t) {
  EACH(i) out[i] = clamp((6 * a[i + 1] - a[i] - a[i + 2] + 2) >> 2, 0, 255);
}

KERNEL(add_residual, int16_t, uint8_t) {
  const uint8_t *predicted = (const uint8_t *)b;
  EACH(i) out[i] = clamp(predicted[i] + ((a[i] + 4) >> 3), 0, 255);
}

KERNEL(mix_sound, int16_t, int16_t) {
  EACH(i) out[i] = clamp(a[i] + b[i], -32768, 32767);
}

KERNEL(attenuate_sound, int16_t, int16_t) {
  EACH(i) out[i] = (a[i] * 11585) >> 15;
}

KERNEL(stereo_to_mono, int16_t, int16_t) {
  EACH(i) out[i] = (a[2 * i] + a[2 * i + 1]) >> 1;
}

KERNEL(take_odd, uint8_t, uint8_t) {
  EACH(i) out[i] = a[2 * i + 1];
}

KERNEL(halve, uint8_t, uint8_t) {
  EACH(i) out[i] = (a[2 * i] + a[2 * i + 1] + 1) >> 1;
}

KERNEL(halve_box, uint8_t, uint8_t) {
  EACH(i) out[i] = (a[2 * i] + a[2 * i + 1] + b[2 * i] + b[2 * i + 1] + 2) >> 2;
}

KERNEL(halve_box_16, uint16_t, uint16_t) {
  EACH(i) out[i] = (a[2 * i] + a[2 * i + 1] + b[2 * i] + b[2 * i + 1] + 2) >> 2;
}

KERNEL(halve_box_unrolled, uint8_t, uint8_t) {
  EACH(i) {
    out[2 * i] = (a[4 * i] + a[4 * i + 1] + b[4 * i] + b[4 * i + 1] + 2) >> 2;
    out[2 * i + 1] = (a[4 * i + 2] + a[4 * i + 3] + b[4 * i + 2] + b[4 * i + 3] + 2) >> 2;
  }
}

KERNEL(quarter_box, uint8_t, uint8_t) {
  EACH(i) {
    int sum = 4;
    for (int j = 0; j < 4; j++) sum += a[4 * i + j] + b[4 * i + j];
    out[i] = sum >> 3;
  }
}

KERNEL(halve_rgba, uint8_t, uint8_t) {
  EACH(i) for (int c = 0; c < 4; c++) out[4 * i + c] = (a[8 * i + c] + a[8 * i + 4 + c] + b[8 * i + c] + b[8 * i + 4 + c] + 2) >> 2;
}

KERNEL(three_quarters, uint8_t, uint8_t) {
  EACH(i) {
    out[3 * i] = (3 * a[4 * i] + a[4 * i + 1] + 2) >> 2;
    out[3 * i + 1] = (a[4 * i + 1] + a[4 * i + 2] + 1) >> 1;
    out[3 * i + 2] = (a[4 * i + 2] + 3 * a[4 * i + 3] + 2) >> 2;
  }
}

KERNEL(double_linear, uint8_t, uint8_t) {
  EACH(i) {
    out[2 * i] = (3 * a[i] + a[i + 1] + 2) >> 2;
    out[2 * i + 1] = (a[i] + 3 * a[i + 1] + 2) >> 2;
  }
}

KERNEL(double_bilinear_16, uint16_t, uint16_t) {
  EACH(i) {
    out[2 * i] = (9 * a[i] + 3 * a[i + 1] + 3 * b[i] + b[i + 1] + 8) >> 4;
    out[2 * i + 1] = (3 * a[i] + 9 * a[i + 1] + b[i] + 3 * b[i + 1] + 8) >> 4;
  }
}

KERNEL(double_pairs, uint8_t, uint8_t) {
  EACH(i) for (int c = 0; c < 2; c++) {
    out[4 * i + c] = (3 * a[2 * i + c] + a[2 * i + 2 + c] + 2) >> 2;
    out[4 * i + 2 + c] = (a[2 * i + c] + 3 * a[2 * i + 2 + c] + 2) >> 2;
  }
}

KERNEL(luma_of_rgba, uint8_t, uint8_t) {
  EACH(i) out[i] = (54 * a[4 * i] + 183 * a[4 * i + 1] + 19 * a[4 * i + 2] + 128) >> 8;
}

KERNEL(luma_of_words, uint32_t, uint8_t) {
  EACH(i) out[i] = (13933 * (a[i] >> 16 & 255) + 46871 * (a[i] >> 8 & 255) + 4732 * (a[i] & 255) + 32768) >> 16;
}

KERNEL(luma_of_rgb, uint8_t, uint8_t) {
  EACH(i) out[i] = (13933 * a[3 * i] + 46871 * a[3 * i + 1] + 4732 * a[3 * i + 2] + 32768) >> 16;
}

KERNEL(chroma_of_rgba, uint8_t, uint8_t) {
  EACH(i) {
    int red = a[8 * i] + a[8 * i + 4], green = a[8 * i + 1] + a[8 * i + 5], blue = a[8 * i + 2] + a[8 * i + 6];
    out[i] = (64 * blue - 15 * red - 49 * green + 32768) >> 8;
  }
}

static inline int scaled(int value, int factor) { return (value * factor) >> 8; }

static inline uint8_t to_byte(int value) { return (value & ~16383) == 0 ? value >> 6 : value < 0 ? 0 : 255; }

static inline void to_rgb(int luma, int u, int v, uint8_t *rgb) {
  int y = scaled(luma, 19071);
  rgb[0] = to_byte(y + scaled(v, 29376) - 15880);
  rgb[1] = to_byte(y - scaled(u, 3490) - scaled(v, 8733) + 4920);
  rgb[2] = to_byte(y + scaled(u, 34603) - 18494);
}

KERNEL(rgba_of_yuv, uint8_t, uint8_t) {
  EACH(i) {
    to_rgb(a[i], b[i], b[i + n], &out[4 * i]);
    out[4 * i + 3] = 255;
  }
}

KERNEL(rgb_of_yuv, uint8_t, uint8_t) {
  EACH(i) to_rgb(a[i], b[i], b[i + n], &out[3 * i]);
}

KERNEL(rgba_of_half_chroma, uint8_t, uint8_t) {
  EACH(i) for (int pixel = 0; pixel < 2; pixel++) {
    to_rgb(a[2 * i + pixel], b[i], b[i + n], &out[8 * i + 4 * pixel]);
    out[8 * i + 4 * pixel + 3] = 255;
  }
}

KERNEL(rgb_of_half_chroma, uint8_t, uint8_t) {
  EACH(i) for (int pixel = 0; pixel < 2; pixel++) to_rgb(a[2 * i + pixel], b[i], b[i + n], &out[6 * i + 3 * pixel]);
}

KERNEL(nibbles_of_yuv, uint8_t, uint8_t) {
  EACH(i) {
    uint8_t rgb[3];
    to_rgb(a[i], b[i], b[i + n], rgb);
    out[2 * i] = (rgb[0] & 0xf0) | rgb[1] >> 4;
    out[2 * i + 1] = rgb[2] | 0x0f;
  }
}

KERNEL(three_eighths, uint8_t, uint8_t) {
  EACH(i) for (int part = 0; part < 3; part++) {
    int sum = 0, count = part < 2 ? 3 : 2;
    for (int j = 0; j < count; j++) sum += a[8 * i + 3 * part + j] + b[8 * i + 3 * part + j];
    out[3 * i + part] = sum * (65536 / (2 * count)) >> 16;
  }
}

KERNEL(quarter_box_16, uint16_t, uint16_t) {
  EACH(i) {
    int sum = 4;
    for (int j = 0; j < 4; j++) sum += a[4 * i + j] + b[4 * i + j];
    out[i] = sum >> 3;
  }
}

KERNEL(halve_pairs, uint8_t, uint8_t) {
  EACH(i) for (int c = 0; c < 2; c++) out[2 * i + c] = (a[4 * i + c] + a[4 * i + 2 + c] + 1) >> 1;
}

KERNEL(take_every_eighth, uint8_t, uint8_t) {
  EACH(i) out[i] = a[8 * i + 2];
}

KERNEL(premultiply, uint8_t, uint8_t) {
  EACH(i) {
    for (int c = 0; c < 3; c++) out[4 * i + c] = (a[4 * i + c] * a[4 * i + 3] + 255) >> 8;
    out[4 * i + 3] = a[4 * i + 3];
  }
}

KERNEL(pack_565, uint8_t, uint16_t) {
  EACH(i) out[i] = (a[4 * i] >> 3) << 11 | (a[4 * i + 1] >> 2) << 5 | a[4 * i + 2] >> 3;
}

KERNEL(unpack_words, uint32_t, uint8_t) {
  EACH(i) {
    out[4 * i] = a[i] >> 16;
    out[4 * i + 1] = a[i] >> 8;
    out[4 * i + 2] = a[i];
    out[4 * i + 3] = a[i] >> 24;
  }
}

KERNEL(pack_words, uint8_t, uint32_t) {
  EACH(i) out[i] = 0xff000000u | a[4 * i] << 16 | a[4 * i + 1] << 8 | a[4 * i + 2];
}

KERNEL(average_words, uint32_t, uint32_t) {
  EACH(i) {
    uint32_t word = 0;
    for (int at = 0; at < 32; at += 8) word |= (uint32_t)clamp((int)(a[i] >> at & 255) + (int)(b[i] >> at & 255) - 128, 0, 255) << at;
    out[i] = word;
  }
}

KERNEL(reduce_depth, uint16_t, uint8_t) {
  EACH(i) out[i] = clamp(a[i] >> (k & 7), 0, 255);
}

KERNEL(threshold, uint8_t, uint8_t) {
  EACH(i) out[i] = __builtin_abs(a[i] - b[i]) * 2 + (a[i + 1] >> 1) > k ? 255 : 0;
}

KERNEL(sum_of_differences, uint8_t, uint32_t) {
  uint32_t sum = 0;
  EACH(i) sum += __builtin_abs(a[i] - b[i]);
  *out = sum;
}

KERNEL(sum_of_squares, uint8_t, uint32_t) {
  uint32_t sum = 0;
  EACH(i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  *out = sum;
}
