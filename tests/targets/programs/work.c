// Needs no C library, so that it compiles for any target.
typedef __SIZE_TYPE__ size_t;
static volatile size_t sink;
#define STEP __attribute__((noinline))

STEP static void rarely(size_t x) { sink = sink * 3 + x; }
STEP static void often(size_t x) { sink += x; }
STEP void fallback(size_t x) { sink -= x; }
STEP void set_up(size_t x) { sink *= x; }
STEP void unused(size_t x) { sink ^= x; }
STEP static void copy(char *to, const char *from, size_t size) { __builtin_memcpy(to, from, size); }

int lookup(size_t x) {
  if (x % 64 != 0 && sink != 1) return 0;
  char buffer[32] = {0};
  copy(buffer, buffer + 16, x % 5);
  rarely(buffer[1]);
  rarely(x);
  return 1;
}

void work(size_t rounds) {
#ifndef __linux__
  set_up(rounds);
#endif
  for (size_t i = 0; i < rounds; i++) {
    if (i % 10 == 0) rarely(i); else often(i);
    /* edit */
#ifndef __linux__
    fallback(i);
#endif
    if (sink == 77777777) rarely(lookup(i));
  }
}
