// Has no counters. It runs `function` in itself and in three threads from `clone`, which share its
// thread-local storage, and then kills the process. FLAGS are added to those of the call.
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic int started, finished;

static int run(void *function) {
  for (started++; started < 4;) {}
  ((void (*)(long))function)(1000000);
  for (finished++; finished < 4;) sched_yield();
  return 0;
}

void run_in_clones(void (*function)(long)) {
  // No test of the stack pointer could tell these threads from their creator.
  char stacks[4][65536];
  if (clone(run, stacks[1], CLONE_VM | CLONE_THREAD, function) != -1 || errno != EINVAL) abort();
  for (int i = 1; i < 4; i++)
    if (clone(run, stacks[i], CLONE_VM | FLAGS, function) < 0) abort();
  run(function);
  raise(SIGKILL);
}
