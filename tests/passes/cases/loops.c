// Loops without calls, whose counts are kept in registers or worked out from their bounds.
#include <stdio.h>

static float grid[40][40];
static volatile int thirty = 30;

__attribute__((noinline)) static void blur(int rows, long columns) {
  for (int i = 1; i < rows; i++)
    for (long j = 1; j <= columns; j++) grid[i][j] = 0.5f * (grid[i - 1][j] + j);
}

__attribute__((noinline)) static int wraps(unsigned char from, unsigned char to) {
  int sum = 0;
  for (unsigned char i = from; i != to; i++) sum += i;
  return sum;
}

__attribute__((noinline)) static int first_below(float limit, int count) {
  for (int i = count; i > 0; i -= 3)
    if (grid[5][i] < limit) return i;
  return 0;
}

int main(void) {
  int sum = 0;
  for (int size = 0; size < thirty; size++) {
    blur(size, thirty - size);
    sum += wraps(250, size) + first_below(size / 2, size);
  }
  printf("%d %f\n", sum, grid[9][9]);
}
