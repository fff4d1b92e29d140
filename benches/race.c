// Races one kernel of kernels.c in two builds, and prints the least nanoseconds that each took.
// usage: race PLAIN.so PLUGGED.so KERNEL

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Small enough for the first-level cache, so that the instructions are what is measured.
enum { ITERATIONS = 1024, BYTES = 16 * ITERATIONS, CALLS = 100, TURNS = 400 };
typedef void Kernel(const void *, const void *, void *, int, int);

// The odd sizes keep the buffers from meeting in the same sets of the cache.
static _Alignas(64) unsigned char inputs[2][BYTES + 320], outputs[2][BYTES + 832];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int count, char **words) {
  Kernel *kernels[2];
  for (size_t at = 0; at < sizeof inputs; at++) ((unsigned char *)inputs)[at] = rand();
  for (int build = 0; build < 2; build++) {
    void *library = count == 4 ? dlopen(words[1 + build], RTLD_NOW) : NULL;
    if (!library || !(kernels[build] = dlsym(library, words[3]))) return fputs("no such kernel\n", stderr), 2;
    kernels[build](inputs[0], inputs[1], outputs[build], 77, ITERATIONS);
  }
  if (memcmp(outputs[0], outputs[1], BYTES)) return fputs("the results differ\n", stderr), 1;
  double least[2] = {INFINITY, INFINITY};
  for (int turn = 0; turn < 2 * TURNS; turn++) {
    double start = now();
    for (int call = 0; call < CALLS; call++) kernels[turn % 2](inputs[0], inputs[1], outputs[0], 77, ITERATIONS);
    least[turn % 2] = fmin(least[turn % 2], (now() - start) / CALLS);
  }
  printf("%f %f\n", least[0], least[1]);
}
