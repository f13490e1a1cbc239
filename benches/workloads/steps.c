/* Does work in proportion to its argument: branches that are hard to predict, and a table of 1 MB. */
#include <stdio.h>
#include <stdlib.h>

static unsigned table[1 << 18];

int main(int argc, char **argv) {
  unsigned state = 1;
  for (long left = argc > 1 ? atol(argv[1]) : 0; left > 0; left--) {
    state = state * 1664525 + 1013904223;
    if (state >> 29)
      table[state >> 14] += state;
    else
      table[state >> 14] ^= table[state >> 15] >> 3;
  }
  printf("%u\n", table[0]);
}
