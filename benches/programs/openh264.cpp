// OpenH264: a short clip to and from a stream, as a video call codes it.

#include "driver.h"

#include <codec_api.h>
#include <vector>

namespace {

constexpr int width = 640, height = 352, frame_count = 12, frame_rate = 30, bit_rate = 1500000;
constexpr int plane_starts[] = {0, width * height, width * height * 5 / 4, width * height * 3 / 2};

uint8_t frames[frame_count][plane_starts[3]];
std::vector<uint8_t> stream;
std::vector<size_t> frame_ends;

// The camera pans by fractions of a pixel, and a disc moves the other way.
void film(int) {
  for (int time = 0; time < frame_count; time++)
    for (int plane = 0; plane < 3; plane++) {
      uint8_t *next = frames[time] + plane_starts[plane];
      for (int step = plane ? 2 : 1, y = 0; y < height; y += step)
        for (int x = 0; x < width; x += step) {
          float own_x = x + 4.6f * time, own_y = y - 1.2f * time;
          float value = hypotf(own_x - 400, own_y - 160) < 100 ? scene(own_x + 5000, own_y, plane)
                                                               : scene(x - 1.7f * time, y + 0.6f * time, plane);
          *next++ = to_byte(value + 1.5f * noise(x, y, 20 + time));
        }
    }
}

Output encode(int) {
  ISVCEncoder *encoder;
  SEncParamBase settings{CAMERA_VIDEO_REAL_TIME, width, height, bit_rate, RC_QUALITY_MODE, frame_rate};
  int log_level = WELS_LOG_ERROR;
  CHECK(WelsCreateSVCEncoder(&encoder) == 0 && encoder->SetOption(ENCODER_OPTION_TRACE_LEVEL, &log_level) == 0);
  CHECK(encoder->Initialize(&settings) == 0);
  stream.clear();
  frame_ends.clear();
  for (int time = 0; time < frame_count; time++) {
    SSourcePicture picture{videoFormatI420, {width, width / 2, width / 2}, {}, width, height, time * 1000 / frame_rate};
    for (int plane = 0; plane < 3; plane++) picture.pData[plane] = frames[time] + plane_starts[plane];
    SFrameBSInfo coded{};
    CHECK(encoder->EncodeFrame(&picture, &coded) == 0 && coded.eFrameType != videoFrameTypeSkip);
    for (const SLayerBSInfo *layer = coded.sLayerInfo; layer < coded.sLayerInfo + coded.iLayerNum; layer++) {
      int size = 0;
      for (int unit = 0; unit < layer->iNalCount; unit++) size += layer->pNalLengthInByte[unit];
      stream.insert(stream.end(), layer->pBsBuf, layer->pBsBuf + size);
    }
    frame_ends.push_back(stream.size());
  }
  WelsDestroySVCEncoder(encoder);
  return {stream.data(), stream.size()};
}

Output decode(int) {
  ISVCDecoder *decoder;
  SDecodingParam settings{};
  CHECK(WelsCreateDecoder(&decoder) == 0 && decoder->Initialize(&settings) == 0);
  for (size_t time = 0, start = 0; time < frame_count; start = frame_ends[time++]) {
    uint8_t *planes[3];
    SBufferInfo decoded{};
    CHECK(decoder->DecodeFrameNoDelay(&stream[start], frame_ends[time] - start, planes, &decoded) == dsErrorFree);
    CHECK(decoded.iBufferStatus == 1);
    for (int plane = 0; plane < 3; plane++)
      for (int shift = plane > 0, y = 0; y < height >> shift; y++)
        memcpy(frames[time] + plane_starts[plane] + y * (width >> shift),
               planes[plane] + y * decoded.UsrData.sSystemBuffer.iStride[shift], width >> shift);
  }
  WelsDestroyDecoder(decoder);
  return {frames, sizeof frames};
}

void film_and_encode(int) {
  film(0);
  encode(0);
}

} // namespace

int main(int count, char **words) {
  const Workload workloads[] = {{"encode", film, encode}, {"decode", film_and_encode, decode}, {}};
  return drive(workloads, count, words);
}
