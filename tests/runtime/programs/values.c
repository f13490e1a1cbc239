#include <stdlib.h>
#include <string.h>

#define ONE(n) void f##n(void) { __asm__ volatile("# " #n); }
#define NAME(n) f##n,
#define TEN(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define FIFTY(each) TEN(each, 1) TEN(each, 2) TEN(each, 3) TEN(each, 4) TEN(each, 5)
FIFTY(ONE)
void late(void) { __asm__ volatile(""); }
void (*volatile others[])(void) = {FIFTY(NAME)};

__attribute__((noinline)) void call(void (*target)(void)) { target(); }
char from[2000], to[2000];
__attribute__((noinline)) void copy(size_t size) { memcpy(to, from, size); }

int main(int argc, char **argv) {
  long before = atol(argv[1]), rounds = atol(argv[2]), noise = atol(argv[3]), next = 0;
  while (next < before) call(others[next++ % 50]);
  for (long round = 0; round < rounds; round++) {
    call(late);
    for (long n = 0; n < noise; n++) call(others[next++ % 50]);
  }
  if (argc > 4) call((void (*)(void))rand);
  for (size_t size = 0; size < 2000; size++) copy(size);
}
