// Two fibers begin on the first thread. One of them then goes on in a second thread, unless there is an
// argument.
#include <pthread.h>
#include <ucontext.h>

#if INDIRECT
static __typeof__(swapcontext) *volatile pointer_to_switch = swapcontext;
#define swapcontext pointer_to_switch
#endif

static struct fiber { ucontext_t own, host; char stack[1 << 16]; } fibers[2];
static volatile int sink;

static void wander(int index) {
  swapcontext(&fibers[index].own, &fibers[index].host);
  for (int i = 0; i < 4000000; i++) if (sink < 0) return;
}

static void *resume(void *pointer) {
  struct fiber *fiber = pointer;
  swapcontext(&fiber->host, &fiber->own);
  return 0;
}

int main(int argc, char **argv) {
  for (int index = 0; index < 2; index++) {
    struct fiber *fiber = fibers + index;
    getcontext(&fiber->own);
    fiber->own.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = sizeof fiber->stack};
    fiber->own.uc_link = &fiber->host;
    makecontext(&fiber->own, (void (*)(void))wander, 1, index);
    resume(fiber);
  }
  if (argc > 1) return resume(fibers), resume(fibers + 1), 0;
  pthread_t thread;
  pthread_create(&thread, 0, resume, fibers);
  resume(fibers + 1);
  pthread_join(thread, 0);
}
