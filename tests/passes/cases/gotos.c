// Computed goto, asm goto and an irreducible loop.
#include <stdio.h>

__attribute__((noinline)) int interpret(const unsigned char *code) {
  static void *const handlers[] = {&&add, &&shift, &&again, &&stop};
  const unsigned char *start = code;
  int value = 0, rounds = 50;
  goto *handlers[*code++];
add: value += 3; goto *handlers[*code++];
shift: value = value * 2 % 1001; if (value > 900) goto add; goto *handlers[*code++];
again: if (--rounds) code = start; goto *handlers[*code++];
stop: return value;
}

__attribute__((noinline)) int jump_if_odd(int x) {
  if (x > 70) goto odd;
  __asm__ goto("testl $1, %0; jnz %l1" : : "r"(x) : "cc" : odd);
  return x;
odd: return printf("%s", "") - 1;
}

volatile int sink;
__attribute__((noinline)) void tangle(int n) {
  if (n & 1) goto second;
first: sink += 1; if (--n <= 0) return;
second: sink ^= n; if (--n > 0) goto first;
}

int main(void) {
  int sum = interpret((const unsigned char[]){0, 1, 0, 1, 1, 2, 3});
  for (int i = 0; i < 100; i++) sum += jump_if_odd(i), tangle(i);
  printf("%d %d\n", sum, sink);
}
