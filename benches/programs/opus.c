// Opus in fixed point: speech as a call codes it, and stereo music, to and from packets of 20 ms.

#include "driver.h"

#include <opus.h>

enum { SPEECH, MUSIC };
enum { RATE = 48000, FRAME = RATE / 50, PACKETS = 200, MAX_PACKET = 1500 };

static const struct {
  int channels, application, bit_rate;
} settings[] = {{1, OPUS_APPLICATION_VOIP, 20000}, {2, OPUS_APPLICATION_AUDIO, 128000}};

static int16_t samples[2 * PACKETS * FRAME];
static uint8_t packets[PACKETS][MAX_PACKET];
static int sizes[PACKETS];

// Syllables: pulses or breath through two resonances, which change with each.
static void speak(void) {
  float phase = 0, history[2][2] = {};
  for (int at = 0; at < PACKETS * FRAME; at++) {
    int syllable = at / (RATE / 5);
    phase += (130 + 35 * smooth_noise(3.0f * at / RATE, 0, 0)) / RATE;
    float sound = noise(syllable, 0, 1) > -0.6f ? (phase >= 1) + 0.01f * noise(at, 0, 2) : 0.05f * noise(at, 0, 2);
    phase -= floorf(phase);
    for (int index = 0; index < 2; index++) {
      float angle = 2 * M_PI * (550 + 1100 * index) * (1 + 0.4f * noise(syllable, index, 3)) / RATE;
      sound = sound * angle + 2 * 0.99f * cosf(angle) * history[index][0] - 0.99f * 0.99f * history[index][1];
      history[index][1] = history[index][0];
      history[index][0] = sound;
    }
    samples[at] = 20000 * tanhf(sound * fabsf(sinf(M_PI * at / (RATE / 5))) / 16);
  }
}

// Three voices of plucked notes, and a cymbal.
static void play(void) {
  for (int at = 0; at < PACKETS * FRAME; at++) {
    float left = 0, right = 0;
    for (int voice = 0; voice < 3; voice++) {
      int length = RATE >> voice;
      float age = (float)(at % length) / RATE, sound = 0;
      float pitch = 110 * exp2f(voice + roundf(6 * noise(at / length, voice, 4)) / 12);
      for (int overtone = 1; overtone <= 4; overtone++) sound += sinf(2 * M_PI * pitch * overtone * age) / overtone;
      left += sound * expf(-3 * age) * (1 + voice);
      right += sound * expf(-3 * age) * (3 - voice);
    }
    float cymbal = expf(-20.0f * (at % (RATE / 2)) / RATE);
    samples[2 * at] = 2000 * (left + cymbal * noise(at, 0, 5));
    samples[2 * at + 1] = 2000 * (right + cymbal * noise(at, 1, 5));
  }
}

static Output encode(int kind) {
  int channels = settings[kind].channels;
  OpusEncoder *encoder = opus_encoder_create(RATE, channels, settings[kind].application, NULL);
  CHECK(encoder && opus_encoder_ctl(encoder, OPUS_SET_BITRATE(settings[kind].bit_rate)) == OPUS_OK);
  for (int at = 0; at < PACKETS; at++)
    CHECK((sizes[at] = opus_encode(encoder, samples + at * FRAME * channels, FRAME, packets[at], MAX_PACKET)) > 0);
  opus_encoder_destroy(encoder);
  return (Output){packets, sizeof packets};
}

static Output decode(int kind) {
  int channels = settings[kind].channels;
  OpusDecoder *decoder = opus_decoder_create(RATE, channels, NULL);
  for (int at = 0; at < PACKETS; at++)
    CHECK(opus_decode(decoder, packets[at], sizes[at], samples + at * FRAME * channels, FRAME, 0) == FRAME);
  opus_decoder_destroy(decoder);
  return (Output){samples, sizeof samples};
}

static void record(int kind) { (kind == SPEECH ? speak : play)(); }

static void record_and_encode(int kind) {
  record(kind);
  encode(kind);
}

int main(int count, char **words) {
  const Workload workloads[] = {
      {"encode-speech", record, encode, SPEECH},
      {"decode-speech", record_and_encode, decode, SPEECH},
      {"encode-music", record, encode, MUSIC},
      {"decode-music", record_and_encode, decode, MUSIC},
      {},
  };
  return drive(workloads, count, words);
}
