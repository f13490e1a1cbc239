#include <stdio.h>
#include <stdlib.h>

volatile unsigned sink;
#define SPIN(x) sink = (x) * 3; sink = (x) * 5; sink = (x) * 7; sink = (x) * 9; sink = (x) * 11

__attribute__((noinline)) unsigned common(unsigned x) { SPIN(x); SPIN(x + 1); return x + 1; }
__attribute__((noinline)) unsigned seldom(unsigned x) { SPIN(x); SPIN(x + 2); return x + 2; }
__attribute__((noinline)) unsigned never(unsigned x) { return x > 7 ? puts("never") : x; }
unsigned (*volatile handlers[2])(unsigned) = {common, seldom};

__attribute__((noinline)) unsigned step(unsigned x) {
  if (x % 64 == 0) {
    SPIN(x + 3);
    x = seldom(x);
  } else {
    SPIN(x + 4);
    x = handlers[x % 16 == 1](x);
  }
  // EDIT
  if (x == 0xffffff00u) {
    return never(x);
  }
  SPIN(x + 5);
  return x;
}

int main(int argc, char **argv) {
  unsigned sum = 0;
  for (unsigned i = 0, n = 1000000u * atoi(argv[1]); i < n; i++) sum += step(i);
  printf("%u\n", sum);
}
