// Runs one random kernel in two builds.
//
// usage: harness check TRACED.so OTHER.so KERNEL     fails unless both give the same results
//        harness race PLAIN.so OTHER.so KERNEL N...  prints the speed of the other build, over plain, for each count
//
// The traced build says which bytes the C touches. The other build finds those next to a page that cannot be read.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

typedef int64_t Kernel(const void *a, const void *b, void *out, int k, long n, long stride);
typedef struct {
  int sizes[3], reads_floats, may_overlap;
} Traits;

// No kernel reaches farther from a pointer than REACH. A FENCE is a whole number of pages on any system.
enum { REACH = 1 << 19, FENCE = 1 << 16, MARGIN = 256, CANARY = 0xa5, TRIALS = 160 };
enum { A, B, OUT, BUFFERS };

// Around each vector length, and long enough for a sum in 16 bits to overflow in every lane.
static const long counts[] = {0, 1, 3, 4, 7, 8, 15, 16, 17, 31, 32, 33, 48, 63, 64, 65, 96, 128, 143, 256, 300, 1031};
static const long long_count = 4200;
// Rows may also overlap, or go backwards.
static const long strides[] = {32, 32, 16, 17, 64, 100, 331, 4, 8, 3, 1, 0, -32};

static uint64_t state = 1;

static uint32_t draw(uint32_t limit) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 32) % limit;
}

#define PICK(array) array[draw(sizeof array / sizeof *array)]

// Each buffer starts in the middle of its row. `spans` holds what was touched, in bytes from the start of the row.
static _Alignas(64) unsigned char traced[BUFFERS][2 * REACH], original[BUFFERS][2 * REACH];
static struct Span {
  long start, end;
} spans[BUFFERS];

void *touch(const void *address, long size) {
  long distance = (const unsigned char *)address - traced[0], at = distance % (2 * REACH);
  struct Span *span = &spans[distance / (2 * REACH)];
  if (span->end == 0 || at < span->start) span->start = at;
  if (at + size > span->end) span->end = at + size;
  return (void *)address;
}

enum Filling { RANDOM, EXTREMES, ONE_EXTREME, SMALL, FILLINGS };

static void fill(unsigned char *bytes, long length, int size, int is_float, enum Filling filling) {
  uint32_t top = 1u << (8 * size - 1), extremes[] = {0, 1, -1, -1, -2, top, top, top - 1, top + 1};
  uint32_t one = PICK(extremes);
  for (long at = 0; at < length; at += size) {
    uint32_t value = filling == RANDOM        ? draw(-1)
                     : filling == EXTREMES    ? PICK(extremes)
                     : filling == ONE_EXTREME ? one
                                              : draw(300) - 44;
    float number = (int16_t)value / 64.0f;
    memcpy(bytes + at, is_float ? (void *)&number : &value, size);
  }
}

// Fills the bytes that the kernel touched in its last run, and a margin around them. It may touch others with other
// data, which then hold what earlier trials left.
static void fill_spans(const Traits *traits) {
  for (int which = 0; which < BUFFERS; which++) {
    long start = (spans[which].start & -4) - MARGIN, length = spans[which].end - start + MARGIN;
    if (spans[which].end == 0) continue;
    fill(original[which] + start, length, traits->sizes[which], which == A && traits->reads_floats, draw(FILLINGS));
    // A search for a difference needs inputs that are nearly equal.
    if (which == B && !traits->reads_floats && draw(4) == 0) {
      memcpy(original[B] + start, original[A] + start, length);
      original[B][start + draw(length)] ^= 1 << draw(8);
    }
  }
}

static void restore(void) {
  for (int which = 0; which < BUFFERS; which++)
    if (spans[which].end != 0) {
      long start = (spans[which].start & -4) - MARGIN;
      memcpy(traced[which] + start, original[which] + start, spans[which].end - start + MARGIN + 4);
    }
  memset(spans, 0, sizeof spans);
}

static unsigned char *fenced_arena(void) {
  unsigned char *all = mmap(NULL, 2 * REACH + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (all == MAP_FAILED || mprotect(all + FENCE, 2 * REACH, PROT_READ | PROT_WRITE)) perror("harness"), exit(2);
  return all + FENCE;
}

static int check(Kernel *reference, Kernel *other, const Traits *traits) {
  unsigned char *arenas[BUFFERS] = {fenced_arena(), fenced_arena(), fenced_arena()}, canaries[MARGIN];
  memset(canaries, CANARY, MARGIN);
  for (int trial = 0; trial < TRIALS; trial++) {
    long n = trial % 16 == 15 ? long_count : PICK(counts), stride = PICK(strides);
    int ks[] = {draw(256), draw(256), draw(-1), 0, 255, -1, -128}, k = PICK(ks), at_end = draw(2);
    int overlaps = traits->may_overlap && draw(2), home = overlaps ? A : OUT;
    long shifts[] = {0, 0, 1, -1, (long)draw(17) - 8, (long)draw(141) - 70};
    long shift = overlaps ? PICK(shifts) * traits->sizes[OUT] : 0;
    int64_t expected = 0;
    for (int run = 0; run < 2; run++) {
      if (run == 1) fill_spans(traits);
      restore();
      expected = reference(traced[A] + REACH, traced[B] + REACH, traced[home] + REACH + shift, k, n, stride);
    }
    // Where the start of each row of `traced` would be.
    unsigned char *rows[BUFFERS], *margins[BUFFERS];
    for (int which = 0; which < BUFFERS; which++) {
      int size = traits->sizes[which == home && traits->sizes[OUT] > traits->sizes[which] ? OUT : which];
      long start = spans[which].start & -size, length = ((spans[which].end + size - 1) & -size) - start;
      unsigned char *first = arenas[which] + (at_end ? 2 * REACH - length : 0);
      rows[which] = first - start;
      margins[which] = at_end ? first - MARGIN : first + length;
      memcpy(first, original[which] + start, length);
      memcpy(margins[which], canaries, MARGIN);
    }
    // This is the last line if the kernel crashes.
    printf("n = %ld, stride = %ld, k = %d, out = %s%+ld bytes\n", n, stride, k, overlaps ? "a" : "out", shift);
    fflush(stdout);
    int64_t actual = other(rows[A] + REACH, rows[B] + REACH, rows[home] + REACH + shift, k, n, stride);
    if (actual != expected) return fprintf(stderr, "returns %ld for %ld\n", (long)actual, (long)expected), 1;
    for (int which = 0; which < BUFFERS; which++) {
      const char *name = (const char *[]){"a", "b", "out"}[which];
      if (memcmp(margins[which], canaries, MARGIN)) return fprintf(stderr, "writes outside `%s`\n", name), 1;
      for (long at = spans[which].start; at < spans[which].end; at++)
        if (rows[which][at] != traced[which][at])
          return fprintf(stderr, "byte %ld of `%s` is %d for %d\n", at - REACH, name, rows[which][at], traced[which][at]), 1;
    }
  }
  return 0;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

// The builds take short turns, and the best of each counts, so that other work on the machine matters little.
static double race(Kernel *kernels[2], long n) {
  enum { TURNS = 60, NANOSECONDS_OF_A_TURN = 30000, STRIDE = 1100 };
  double least[2] = {1e30, 1e30};
  long calls = 1;
  for (int turn = 0; turn < 2 * TURNS; turn++) {
    double start = now();
    // The odd distances keep the buffers from meeting in the same sets of the cache.
    for (long call = 0; call < calls; call++)
      kernels[turn % 2](traced[A] + REACH, traced[B] + REACH + 1344, traced[OUT] + REACH + 2752, 77, n, STRIDE);
    double time = now() - start;
    if (turn == 0 && time < NANOSECONDS_OF_A_TURN) {
      calls *= 2;
      turn--;
    } else if (time < least[turn % 2]) {
      least[turn % 2] = time;
    }
  }
  return least[0] / least[1];
}

static void *find(const char *library, const char *name, const char *suffix) {
  char symbol[256];
  snprintf(symbol, sizeof symbol, "%s%s", name, suffix);
  void *handle = dlopen(library, RTLD_NOW), *found = handle ? dlsym(handle, symbol) : NULL;
  if (!found) fprintf(stderr, "%s\n", dlerror()), exit(2);
  return found;
}

int main(int count, char **words) {
  if (count < 5) return fputs("usage: harness check|race FIRST.so SECOND.so KERNEL [N...]\n", stderr), 2;
  Kernel *kernels[2] = {find(words[2], words[4], ""), find(words[3], words[4], "")};
  if (!strcmp(words[1], "check")) return check(kernels[0], kernels[1], find(words[2], words[4], "_traits"));
  // These bytes are ordinary floats too.
  for (long at = 0; at < (long)sizeof traced; at++) ((unsigned char *)traced)[at] = at % 4 == 3 ? 0x3e + draw(6) : draw(256);
  for (int word = 5; word < count; word++) {
    race(kernels, atol(words[word]));
    printf("%f\n", race(kernels, atol(words[word])));
  }
}
