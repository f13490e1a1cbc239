// Runs a case on a painted stack, and prints how much of it was used.
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#define CASE __attribute__((noinline))
#define FILL(bytes) volatile char room[bytes]; for (int i = 0; i < bytes; i++) room[i] = 0
volatile int sink, choice = 3;

CASE void red_zone(void) { FILL(100); }
CASE long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) { FILL(300); return a + b + c + d + e + f + g + h + i + j; }
CASE void pushes(void) { sink = many(sink, sink, sink, sink, sink, sink, sink, sink, sink, sink); }
CASE void large(void) { FILL(70000); pushes(); sink++; }
CASE void tail(void) { { FILL(2000); } large(); }
CASE void aligned(void) { _Alignas(64) FILL(3000); red_zone(); sink++; }
CASE void cases(void) {
  switch (choice) {
  case 0: sink = 7; break;
  case 1: red_zone(); break;
  case 2: sink *= 3; break;
  case 3: aligned(); break;
  case 4: pushes(); break;
  }
  sink++;
}
CASE void first_target(void) { FILL(900); }
CASE void other_target(void) { FILL(50000); }
void (*volatile pointers[])(void) = {first_target, other_target};
CASE void indirect(void) { pointers[choice & 0](); sink++; }
CASE void sized(void) { volatile char room[choice]; room[0] = 1; }
CASE void recursive(int n) { if (n) recursive(n - 1); sink++; }

static char stack[1 << 17];
static ucontext_t outer, inner;

int main(int argc, char **argv) {
  // The case is given by its distance from `first_target`, so that its address is not taken.
  long offset;
  sscanf(argv[1], "%ld", &offset);
  memset(stack, 0xa5, sizeof stack);
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  inner.uc_link = &outer;
  makecontext(&inner, (void (*)(void))((char *)pointers[0] + offset), 0);
#ifdef __aarch64__
  char *top = (char *)inner.uc_mcontext.sp, *lowest = stack;
#else
  char *top = (char *)inner.uc_mcontext.gregs[15] + 8, *lowest = stack;
#endif
  swapcontext(&outer, &inner);
  while (*lowest == (char)0xa5) lowest++;
  printf("%ld\n", top - lowest);
}
