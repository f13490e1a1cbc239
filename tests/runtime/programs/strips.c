// Counted loops of each shape, with lengths around the strip of counter promotion. Prints their results.
#include <limits.h>
#include <stdio.h>

#define LOOP(name, head) \
  __attribute__((noinline)) long name(long n) { \
    long sum = 0; \
    for head { \
      if (data[(long)i & MASK] & 1) sum += (long)i & 0xff; \
      else data[(long)i & MASK] += 2; \
    } \
    return sum; \
  }
enum { MASK = (1 << 20) - 1 };
static int data[MASK + 1];

LOOP(below, (long i = 0; i < n; i++))
LOOP(up_to, (int i = -5; i <= n; i += 3))
LOOP(down, (long i = n; i > -7; i -= 2))
LOOP(to_zero, (unsigned i = n < 0 ? 0 : n; i != 0; i--))
LOOP(to_the_top, (int i = INT_MAX - (n < 0 ? 0 : n); i < INT_MAX; i++))
LOOP(around, (unsigned i = -70000; i != (unsigned)n - 69990; i++))
LOOP(wide_steps, (long i = 0; i < n * 40000; i += 40000))
LOOP(narrow, (unsigned short i = 9; i != (unsigned short)n; i++))

__attribute__((noinline)) long pointers(long n) {
  long sum = 0;
  for (int *p = data, *end = data + (n < 0 ? 0 : n); p != end; p++) sum += *p > 7 ? *p : 1;
  return sum;
}

__attribute__((noinline)) long at_least_once(long n) {
  long i = 0, last = 0;
  do last = data[i], data[i] ^= 5;
  while (++i < n);
  return last + i;
}

int main(void) {
  long (*loops[])(long) = {below, up_to, down, to_zero, to_the_top, around, wide_steps, narrow, pointers, at_least_once};
  long lengths[] = {-9, 0, 1, 2, 65535, 65536, 65537, 131071, 131072, 131073, 196605, 196608, 500001};
  for (int i = 0; i <= MASK; i++) data[i] = i * 2654435761u >> 28;
  for (int loop = 0; loop < 10; loop++)
    for (int length = 0; length < 13; length++) printf("%ld\n", loops[loop](lengths[length]));
}
