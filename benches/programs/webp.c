// libwebp: a photo to and from a lossy and a lossless file, through the library's simple interface.

#include "driver.h"

#include <webp/decode.h>
#include <webp/encode.h>

enum { LOSSY, LOSSLESS };
enum { WIDTH = 768, QUALITY = 75 };

// Lossless coding is many times slower.
static const int heights[] = {512, 128};
static uint8_t pixels[512 * WIDTH * 4], *file;
static size_t file_size;

static Output encode(int kind) {
  WebPFree(file);
  file_size = kind == LOSSY ? WebPEncodeRGB(pixels, WIDTH, heights[kind], 3 * WIDTH, QUALITY, &file)
                            : WebPEncodeLosslessRGB(pixels, WIDTH, heights[kind], 3 * WIDTH, &file);
  return (Output){file, file_size};
}

static Output decode(int kind) {
  CHECK(WebPDecodeRGBAInto(file, file_size, pixels, sizeof pixels, 4 * WIDTH));
  return (Output){pixels, 4 * WIDTH * heights[kind]};
}

static void draw(int kind) { draw_photo(pixels, WIDTH, heights[kind]); }

static void draw_and_encode(int kind) {
  draw(kind);
  encode(kind);
}

int main(int count, char **words) {
  const Workload workloads[] = {
      {"encode", draw, encode, LOSSY},
      {"decode", draw_and_encode, decode, LOSSY},
      {"encode-lossless", draw, encode, LOSSLESS},
      {"decode-lossless", draw_and_encode, decode, LOSSLESS},
      {},
  };
  return drive(workloads, count, words);
}
