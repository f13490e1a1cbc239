// Switches with repeated targets, selects, indirect calls, memory operations and excluded functions.
#include <stdio.h>
#include <string.h>

static int twice(int x) { return 2 * x; }
static int halve(int x) { return x / 2; }
int (*volatile steps[2])(int) = {twice, halve};
char from[600], to[600];

__attribute__((noinline)) static int classify(int x) {
  switch (x % 11) {
  case 0: case 3: case 7: x += printf("%s", "");
  case 1: case 9: return steps[x % 5 == 0](x);
  case 2: return x > 40 ? x : -x;
  default: return 1;
  }
}

__attribute__((no_profile_instrument_function, noinline)) int excluded(int x) { return x & 1 ? 3 : x; }
__attribute__((naked)) void bare(void) { __asm__("ret"); }
void never(int x) { if (x) puts("never"); }

int main(void) {
  long sum = 0;
  for (int i = 0; i < 1000; i++) {
    size_t size = i % 3 ? 8 : i % 600;
    memcpy(to, from, size);
    sum += classify(i) + excluded(i) + !memcmp(to, from, size);
    for (int j = 0; j < i % 7; j++)
      if (from[j] == to[j + 1]) sum += j; else break;
  }
  bare();
  printf("%ld\n", sum);
}
