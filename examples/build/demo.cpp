#include <stdio.h>

extern "C" void fade(const unsigned char *a, const unsigned char *b, unsigned char *out, int weight, long n);

int main(int count, char **) {
  long n = 1000 * count, sum = 0;
  auto *a = new unsigned char[n], *b = new unsigned char[n], *out = new unsigned char[n];
  for (long i = 0; i < n; i++)
    a[i] = i, b[i] = 7 * i;
  fade(a, b, out, 76 + count, n);
  for (long i = 0; i < n; i++)
    sum += out[i];
  printf("%ld\n", sum);
}
