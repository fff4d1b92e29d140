// What the drivers share: made-up inputs, a checksum and a clock. It is both C and C++.
//
// usage: DRIVER            lists the workloads
//        DRIVER NAME [N]   runs one N times, and prints the checksum of its output and its least CPU seconds

#pragma once

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

typedef struct {
  const void *bytes;
  size_t size;
} Output;

// `prepare` is not timed. Both are given the `variant`.
typedef struct {
  const char *name;
  void (*prepare)(int variant);
  Output (*run)(int variant);
  int variant;
} Workload;

// From -1 to 1, and always the same for one place.
static inline float noise(int x, int y, int layer) {
  uint32_t mixed = x * 0x9e3779b1u + y * 0x7feb352du + layer * 0x846ca68bu;
  mixed = (mixed ^ mixed >> 15) * 0x2c1b3c6du;
  mixed = (mixed ^ mixed >> 13) * 0x297a2d39u;
  return (int32_t)(mixed ^ mixed >> 16) / 2147483648.0f;
}

static inline float smooth_noise(float x, float y, int layer) {
  int left = (int)floorf(x), top = (int)floorf(y);
  float across = x - left, down = y - top;
  float upper = noise(left, top, layer) * (1 - across) + noise(left + 1, top, layer) * across;
  float lower = noise(left, top + 1, layer) * (1 - across) + noise(left + 1, top + 1, layer) * across;
  return upper * (1 - down) + lower * down;
}

// Something like a landscape: regions with sharp borders, each with its own colour and amount of texture.
// Channel 0 is the brightness, and the other two are differences of colours. All are around zero.
static inline float scene(float x, float y, int channel) {
  int region = (int)floorf(3 * smooth_noise(x / 170, y / 110, 0) + 0.4f * smooth_noise(x / 19, y / 19, 1));
  float value = 45 * noise(region, channel, 2) + 25 * smooth_noise(x / 90, y / 90, 3 + channel);
  if (channel > 0) return value / 2;
  float texture = 11 * smooth_noise(x / 13, y / 13, 6) + 9 * smooth_noise(x / 5, y / 5, 7);
  return value + (1 + noise(region, 0, 8)) * (texture + 6 * smooth_noise(x / 2, y / 2, 9));
}

static inline uint8_t to_byte(float value) { return (uint8_t)fminf(fmaxf(value + 128, 0), 255); }

// Three bytes a pixel, with a camera's grain.
static inline void draw_photo(uint8_t *rgb, int width, int height) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      float light = scene(x, y, 0) + 2 * noise(x, y, 10), blue = scene(x, y, 1), red = scene(x, y, 2);
      *rgb++ = to_byte(light + 1.4f * red);
      *rgb++ = to_byte(light - 0.3f * blue - 0.7f * red);
      *rgb++ = to_byte(light + 1.8f * blue);
    }
}

static inline uint64_t checksum(Output output) {
  uint64_t sum = output.size;
  for (size_t at = 0; at < output.size; at++) sum = (sum ^ ((const uint8_t *)output.bytes)[at]) * 0x100000001b3u;
  return sum;
}

// The list ends with a workload without a name.
static inline int drive(const Workload *workloads, int count, char **words) {
  const Workload *chosen = workloads;
  for (; chosen->name && (count < 2 || strcmp(chosen->name, words[1])); chosen++)
    if (count < 2) puts(chosen->name);
  if (count < 2) return 0;
  CHECK(chosen->name);
  chosen->prepare(chosen->variant);
  double least = INFINITY;
  uint64_t sum = 0;
  for (int run = 0; run < (count > 2 ? atoi(words[2]) : 1); run++) {
    clock_t start = clock();
    Output output = chosen->run(chosen->variant);
    least = fmin(least, (double)(clock() - start) / CLOCKS_PER_SEC);
    CHECK(output.size > 0 && (run == 0 || sum == checksum(output)));
    sum = checksum(output);
  }
  printf("%016llx %f\n", (unsigned long long)sum, least);
  return 0;
}
