// libjpeg-turbo: a photo to and from a baseline JPEG, at the library's defaults and a quality of 85.

#include "driver.h"

#include <jpeglib.h>

enum { WIDTH = 1280, HEIGHT = 720, QUALITY = 85 };

static uint8_t pixels[HEIGHT][3 * WIDTH], file[sizeof pixels];
static unsigned long file_size;

static Output encode(int) {
  struct jpeg_compress_struct encoder;
  struct jpeg_error_mgr errors;
  uint8_t *start = file;
  encoder.err = jpeg_std_error(&errors);
  jpeg_create_compress(&encoder);
  file_size = sizeof file;
  jpeg_mem_dest(&encoder, &start, &file_size);
  encoder.image_width = WIDTH;
  encoder.image_height = HEIGHT;
  encoder.input_components = 3;
  encoder.in_color_space = JCS_RGB;
  jpeg_set_defaults(&encoder);
  jpeg_set_quality(&encoder, QUALITY, TRUE);
  jpeg_start_compress(&encoder, TRUE);
  for (int y = 0; y < HEIGHT; y++) jpeg_write_scanlines(&encoder, &(JSAMPROW){pixels[y]}, 1);
  jpeg_finish_compress(&encoder);
  jpeg_destroy_compress(&encoder);
  return (Output){file, file_size};
}

static Output decode(int) {
  struct jpeg_decompress_struct decoder;
  struct jpeg_error_mgr errors;
  decoder.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, file, file_size);
  jpeg_read_header(&decoder, TRUE);
  jpeg_start_decompress(&decoder);
  for (int y = 0; y < HEIGHT; y++) CHECK(jpeg_read_scanlines(&decoder, &(JSAMPROW){pixels[y]}, 1) == 1);
  jpeg_finish_decompress(&decoder);
  jpeg_destroy_decompress(&decoder);
  return (Output){pixels, sizeof pixels};
}

static void prepare(int) {
  draw_photo(pixels[0], WIDTH, HEIGHT);
  encode(0);
}

int main(int count, char **words) {
  return drive((Workload[]){{"encode", prepare, encode}, {"decode", prepare, decode}, {}}, count, words);
}
