// Functions whose usual call returns at once. Each takes its slow way for one value in 64.
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

struct large { long words[5]; };
extern long sum;
void note(long value);

#ifdef FUNCTIONS
#define IS_RARE(n) ((n) % 64 == 63)
#define SLOWLY(n) for (long i = 0; i < (n) % 5 + 2; i++) note((n) + i), note((n) * i), note((n) ^ sum), note(sum / 3), note(i)

static long table[8], filled, visits;
volatile long device;
atomic_long shared;

long split_reads(long n) { if (!IS_RARE(n)) return table[n % 8]; SLOWLY(n); return table[n % 7] = n; }
void split_writes_last(long n) { if (filled < 63) { filled++; return; } SLOWLY(n); filled = 0; }
long split_loops(long n) {
#pragma nounroll
  for (long i = 0; i < 8; i++) if (!IS_RARE(n) && i == n % 3) return table[i];
  SLOWLY(n);
  return -n;
}
long split_has_buffer(long n) {
  char text[40] = {n % 100};
  if (!IS_RARE(n)) return n;
  SLOWLY(n);
  return snprintf(text + 1, 30, "%ld", n) + text[n % 39];
}
struct large split_gives_large(long n) { if (IS_RARE(n)) SLOWLY(n); return (struct large){{n, sum}}; }
double split_takes_many(long n, char a, short b, int c, long d, long e, long f, long g, long h, long j, double x) {
  if (!IS_RARE(n)) return x + h;
  SLOWLY(n);
  return a + b + c + d + e + f + g + h * j * x;
}

long kept_writes_first(long n) { visits++; if (IS_RARE(n)) SLOWLY(n); return visits; }
long kept_volatile(long n) { long seen = device; if (IS_RARE(n)) SLOWLY(n); return seen; }
long kept_atomic(long n) { long seen = shared++; if (IS_RARE(n)) SLOWLY(n); return seen; }
long kept_seldom_fast(long n) { if (n % 4) SLOWLY(n); return n; }
long kept_takes_large(struct large it) { if (IS_RARE(it.words[0])) SLOWLY(it.words[4]); return 1; }
long kept_asks_for_caller(long n) { if (IS_RARE(n)) SLOWLY(n + !__builtin_return_address(0)); return n; }
__attribute__((noinline)) long kept_on_request(long n) { if (IS_RARE(n)) SLOWLY(n); return n; }
long kept_variadic(long n, ...) {
  if (!IS_RARE(n)) return n;
  va_list rest;
  va_start(rest, n);
  SLOWLY(n);
  return va_arg(rest, long);
}
#else
long split_reads(long), split_loops(long), split_has_buffer(long), kept_writes_first(long), kept_volatile(long),
    kept_atomic(long), kept_seldom_fast(long), kept_takes_large(struct large), kept_asks_for_caller(long),
    kept_on_request(long), kept_variadic(long, ...);
void split_writes_last(long);
struct large split_gives_large(long);
double split_takes_many(long, char, short, int, long, long, long, long, long, long, double);

long sum;
void note(long value) { sum = (sum * 31 + value % 1000003) % 1000003; }

int main(void) {
  for (long n = 0; n < 6400; n++) {
    split_writes_last(n);
    note(split_reads(n)), note(split_loops(n)), note(split_has_buffer(n)), note(split_gives_large(n).words[1]);
    note(split_takes_many(n, 1, -2, 3, 4, 5, 6, 7, n, 9, 0.5));
    note(kept_writes_first(n)), note(kept_volatile(n)), note(kept_atomic(n)), note(kept_seldom_fast(n));
    note(kept_takes_large((struct large){{n, 1, 2, 3, 4}})), note(kept_asks_for_caller(n));
    note(kept_on_request(n)), note(kept_variadic(n, 7L));
  }
  printf("%ld\n", sum);
}
#endif
