// setjmp, musttail, and an endless loop that is left by exit.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

static jmp_buf back;
int odd(int n, int sum);
__attribute__((noinline)) int even(int n, int sum) {
  if (n == 0) return sum;
  __attribute__((musttail)) return odd(n - 1, sum + 2);
}
int (*volatile next)(int, int) = even;
__attribute__((noinline)) int odd(int n, int sum) {
  if (n == 0) return sum;
  __attribute__((musttail)) return next(n - 1, sum + 1);
}

__attribute__((noinline)) void step(int i) {
  if (i == 37) longjmp(back, 1);
  if (i == 1000) exit(printf("%d\n", even(100001, 0)) < 0);
}

int main(void) {
  for (volatile int round = 0; round < 5; round++)
    if (!setjmp(back))
      for (int i = 0;; i++) step(i);
  for (int i = 38;; i++) step(i);
}
