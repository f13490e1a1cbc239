// A thread gets the id of one that has ended, and another thread gets that one's stack. The kernel would
// take millions of threads to reuse an id, so the first thread borrows that of the second while it counts.
#include "work.h"

#define UNCOUNTED __attribute__((no_profile_instrument_function))
static _Alignas(4096) char stack[1 << 18];
static pthread_barrier_t both;
static volatile int reused_id;

UNCOUNTED static void *ends(void *unused) {
  volatile int *id = (int *)pthread_self();
  while (*id != gettid()) id++;
  *id = reused_id, work(1), *id = gettid();
  return NULL;
}

UNCOUNTED static void *has_its_stack(void *unused) {
  return work(1), pthread_barrier_wait(&both), work(1999999), pthread_barrier_wait(&both), NULL;
}

// Looks its counters up before the other thread starts, and goes on counting afterwards.
LOCAL void spans_the_start(void) {
  pthread_barrier_wait(&both), pthread_barrier_wait(&both);
  for (int i = 0; i < 2000000; i++) work(1);
  pthread_barrier_wait(&both);
}

UNCOUNTED static void *has_its_id(void *unused) {
  reused_id = gettid();
  pthread_barrier_wait(&both), pthread_barrier_wait(&both);
  return spans_the_start(), NULL;
}

int main(void) {
  pthread_t threads[2];
  pthread_attr_t on_stack;
  pthread_attr_init(&on_stack);
  pthread_attr_setstack(&on_stack, stack, sizeof stack);
  pthread_barrier_init(&both, NULL, 2);
  pthread_create(threads, NULL, has_its_id, NULL);
  pthread_barrier_wait(&both);
  pthread_create(threads + 1, &on_stack, ends, NULL);
  pthread_join(threads[1], NULL);
  pthread_barrier_wait(&both), pthread_barrier_wait(&both);
  pthread_create(threads + 1, &on_stack, has_its_stack, NULL);
  pthread_join(threads[0], NULL), pthread_join(threads[1], NULL);
}
