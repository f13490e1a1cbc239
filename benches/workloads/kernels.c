// Floating-point code whose hot loops are small. The argument names one kernel.
#include <math.h>
#include <stdio.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) static double

// No loop's length is known to the compiler.
static volatile int three = 3, eight = 8, sixty_four = 64;

KERNEL bodies(void) {
  static double place[8][3], speed[8][3];
  int count = eight, axes = three;
  for (int i = 0; i < count; i++)
    for (int k = 0; k < axes; k++) place[i][k] = i * k % 5 + i;
  for (int step = 0; step < 600000; step++) {
    for (int i = 0; i < count; i++)
      for (int j = i + 1; j < count; j++) {
        double apart[3], square = 0.01;
        for (int k = 0; k < axes; k++) apart[k] = place[i][k] - place[j][k], square += apart[k] * apart[k];
        double pull = 1e-3 / (square * sqrt(square));
        for (int k = 0; k < axes; k++) speed[i][k] -= apart[k] * pull, speed[j][k] += apart[k] * pull;
      }
    for (int i = 0; i < count; i++)
      for (int k = 0; k < axes; k++) place[i][k] += 1e-3 * speed[i][k];
  }
  return place[0][0];
}

KERNEL products(void) {
  static double a[8][8], b[8][8], c[8][8];
  int size = eight;
  for (int i = 0; i < 64; i++) a[i / 8][i % 8] = i % 7, b[i / 8][i % 8] = i % 3;
  for (int round = 0; round < 800000; round++) {
    for (int i = 0; i < size; i++)
      for (int j = 0; j < size; j++) {
        double sum = 0;
        for (int k = 0; k < size; k++) sum += a[i][k] * b[k][j];
        c[i][j] = sum;
      }
    a[round % 8][0] = c[1][round % 8] / 100;
  }
  return c[1][1];
}

KERNEL stencil(void) {
  static float heat[2][66][66];
  int size = sixty_four;
  for (int i = 0; i < 66; i++) heat[0][i][0] = heat[1][i][0] = 100, heat[0][i][65] = heat[1][i][65] = 1;
  for (int step = 0; step < 200000; step++) {
    float (*from)[66] = heat[step % 2], (*to)[66] = heat[1 - step % 2];
    for (int i = 1; i <= size; i++)
      for (int j = 1; j <= size; j++)
        to[i][j] = 0.01f + 0.25f * (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]);
  }
  return heat[0][9][9];
}

KERNEL escapes(void) {
  int size = sixty_four * 32;
  double total = 0;
  for (int row = 0; row < size; row++)
    for (int column = 0; column < size; column++) {
      double x = 0, y = 0;
      for (int turn = 0; turn < 50 && x * x + y * y < 4; turn++) {
        double next = x * x - y * y + 3.0 * column / size - 2;
        y = 2 * x * y + 2.0 * row / size - 1, x = next;
      }
      total += x;
    }
  return total;
}

KERNEL clamps(void) {
  static float input[64], level[64];
  int count = sixty_four;
  for (int i = 0; i < count; i++) input[i] = i % 3;
  for (int round = 0; round < 20000000; round++)
    for (int i = 0; i < count; i++) {
      float next = 0.5f * input[i] + level[i];
      level[i] = next > 9 ? 1 : next;
    }
  return level[4];
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    double (*run)(void);
  } kernels[] = {{"bodies", bodies}, {"products", products}, {"stencil", stencil}, {"escapes", escapes}, {"clamps", clamps}};
  for (size_t i = 0; argc > 1 && i < sizeof kernels / sizeof *kernels; i++)
    if (!strcmp(argv[1], kernels[i].name)) return printf("%f\n", kernels[i].run()) < 0;
  return 2;
}
