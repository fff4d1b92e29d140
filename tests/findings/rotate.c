// A rotation by whole bytes that is skipped where it would do nothing. The test for that is redundant.
static inline unsigned rotate(unsigned pattern, unsigned long bytes) {
  return bytes % 4 == 0 ? pattern : __builtin_rotateleft32(pattern, bytes * 8);
}

unsigned by_long(unsigned pattern, unsigned long bytes) { return rotate(pattern, bytes); }

unsigned long by_int(unsigned pattern, unsigned bytes) { return rotate(pattern, bytes); }
