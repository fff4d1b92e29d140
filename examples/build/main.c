#include <stdio.h>

// With a range from the branch, the narrow sum cannot wrap.
__attribute__((noinline)) long span(unsigned count, long *first) {
  if (count == 0)
    return 0;
  *first = count;
  return (long)(count - 1) + 1;
}

__attribute__((noinline)) unsigned either(unsigned char byte) { return byte | (signed char)byte; }

int main(int count, char **arguments) {
  long first = 0, length = span(count + 4, &first);
  printf("%ld %ld %u\n", length, first, either(count + 200));
}
