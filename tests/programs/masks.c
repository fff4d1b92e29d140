// Arithmetic that takes the same time for all inputs, in the styles that cryptographic code uses.
#include <stdint.h>

uint32_t reduce_once(uint32_t value, const uint32_t *prime) {
  uint64_t wide = (uint64_t)value - prime[0];
  return (uint32_t)wide + (prime[1] & (uint32_t)((int64_t)wide >> 63));
}

uint8_t lesser_byte(uint8_t a, uint8_t b) {
  uint32_t mask = ((uint32_t)a - b) >> 8;
  return (uint8_t)(b ^ ((a ^ b) & mask));
}

uint32_t bytes_differ(uint8_t a, uint8_t b) { return (uint32_t)(-(uint64_t)(a ^ b) >> 63); }

uint16_t add_and_saturate(uint16_t a, uint16_t b) {
  uint32_t sum = (uint32_t)a + b;
  return (uint16_t)(sum | -(sum >> 16));
}

int32_t with_sign(uint16_t magnitude, uint64_t random) {
  uint32_t is_negative = (uint32_t)(random >> 63);
  return (int32_t)((magnitude ^ -is_negative) + is_negative);
}

char hex_digit(uint8_t nibble) { return (char)(87u + nibble + (((nibble - 10u) >> 8) & ~38u)); }

uint32_t carry_of(uint32_t a, uint32_t b, uint32_t *sum) {
  uint64_t wide = (uint64_t)a + b;
  *sum = (uint32_t)wide;
  return (uint32_t)(wide >> 32);
}
