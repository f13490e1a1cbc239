// wide THREADS STRIDE ENDING: 1,000 functions with five sites each. The main thread and all others
// call every STRIDEth of them, and take one step.
#include "work.h"

#define ONE(n) void f##n(void) { pointer_of(n)(), pointer_of(n)(), pointer_of(n)(), pointer_of(n)(), pointer_of(n)(); }
#define NAME(n) f##n,
#define TEN(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define HUNDRED(each, n) TEN(each, n##0) TEN(each, n##1) TEN(each, n##2) TEN(each, n##3) TEN(each, n##4) TEN(each, n##5) TEN(each, n##6) TEN(each, n##7) TEN(each, n##8) TEN(each, n##9)
#define ALL(each) HUNDRED(each, 10) HUNDRED(each, 11) HUNDRED(each, 12) HUNDRED(each, 13) HUNDRED(each, 14) HUNDRED(each, 15) HUNDRED(each, 16) HUNDRED(each, 17) HUNDRED(each, 18) HUNDRED(each, 19)
#define pointer_of(n) to_leaf

void leaf(void) { __asm__ volatile("nop"); }
static void (*volatile to_leaf)(void) = leaf;
ALL(ONE)
static void (*functions[])(void) = {ALL(NAME)};

static pthread_barrier_t barrier;
static void *run(void *stride) {
  // In an order that jumps about the functions.
  for (long i = 0; i < 1000; i += (long)stride) functions[i * 337 % 1000]();
  work(1);
  pthread_barrier_wait(&barrier);
  return NULL;
}

int main(int argc, char **argv) {
  long count = atol(argv[1]);
  pthread_t threads[64];
  pthread_barrier_init(&barrier, NULL, count + 1);
  for (long i = 0; i < count; i++) pthread_create(threads + i, NULL, run, (void *)atol(argv[2]));
  run((void *)atol(argv[2]));
  for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
  argv += 2;
  if (IS("kill")) raise(SIGKILL);
}
