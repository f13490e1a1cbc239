// Runs a function in this thread and in three that the C library does not know, and then kills the
// process. FLAGS are added to those of the call, and a macro says how it is made.
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic int started, finished;
static void (*volatile task)(long);

static int run(void *unused) {
  for (started++; started < 4;) {}
  task(1000000);
  for (finished++; finished < 4;) sched_yield();
  return 0;
}

static void run_and_stay(void) {
  for (run(0);;) pause();
}

#if NAKED
__attribute__((naked)) static long raw_clone(long flags, void *stack) {
  __asm__("mov $0x38, %eax; syscall; ret");
}
#endif

static long start(char *stack) {
  void **top = (void **)stack - 2;
  *top = run_and_stay;
  long result = SYS_clone;
#if ASSEMBLY
  __asm__ volatile("syscall; test %%eax, %%eax; jnz 1f; call *(%%rsp); 1:"
                   : "+a"(result) : "D"((long)(CLONE_VM | FLAGS)), "S"(top) : "rcx", "r11", "memory");
#elif NAKED
  result = raw_clone(CLONE_VM | FLAGS, top);
#elif SYSCALL
  result = syscall(SYS_clone, CLONE_VM | FLAGS, top, 0, 0, 0);
#elif OWN_STORAGE
  // Any access to it would crash.
  char *storage = (char *)mmap(0, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 4096;
  result = clone(run, stack, CLONE_VM | CLONE_SETTLS | FLAGS, 0, 0, storage, 0);
#else
  if (clone(run, stack, CLONE_VM | CLONE_THREAD, 0) != -1 || errno != EINVAL) abort();
  result = clone(run, stack, CLONE_VM | FLAGS, 0);
#endif
  return result;
}

// `prepare` gives the function, once the threads exist.
void run_in_clones(void (*(*prepare)(void))(long)) {
  // No test of the stack pointer could tell these threads from their creator.
  _Alignas(16) char stacks[4][65536];
  for (int i = 1; i < 4; i++)
    if (start(stacks[i]) < 0) abort();
  task = prepare();
  run(0);
  raise(SIGKILL);
}
