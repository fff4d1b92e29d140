// What stands before the random kernels. With -DTRACE they tell the harness of each access, and of their types.

#include <stdint.h>

#ifdef TRACE
extern void *touch(const void *address, long size);
#define AT(buffer, index) (*(__typeof__(&buffer[0]))touch(&buffer[index], sizeof *buffer))
#define TRAITS(name, ...) const int name##_traits[] = {__VA_ARGS__};
#else
#define AT(buffer, index) buffer[index]
#define TRAITS(name, ...)
#endif

#define DEFINE(name, A, B, Out, qualifier, may_overlap)                                                                \
  TRAITS(name, sizeof(A), sizeof(B), sizeof(Out), (A)0.5 != 0, may_overlap)                                            \
  int64_t name(const A *qualifier a, const B *qualifier b, Out *qualifier out, int k, long n, long stride)
#define KERNEL(name, A, B, Out) DEFINE(name, A, B, Out, restrict, 0)
// `out` may point into `a`.
#define OVERLAPPING_KERNEL(name, A, B, Out) DEFINE(name, A, B, Out, , 1)

#define INLINE static inline __attribute__((always_inline))
INLINE int min(int a, int b) { return a < b ? a : b; }
INLINE int max(int a, int b) { return a > b ? a : b; }
INLINE int clamp(int a, int low, int high) { return a < low ? low : a > high ? high : a; }
INLINE int clip(int a, int shift) { return (a & -(256 << shift)) == 0 ? a >> shift : a < 0 ? 0 : 255; }
INLINE int distance(int a, int b) { return a > b ? (unsigned)a - b : (unsigned)b - a; }
INLINE int64_t bits(float a) { return (union { float from; uint32_t to; }){a}.to; }
