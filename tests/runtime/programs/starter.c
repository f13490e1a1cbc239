// Has no counters. Before the constructor of the module that defines `exported`, it calls that function
// from three new threads, which then go on through that constructor. FIRST makes the first thread call it too.
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

void exported(long steps);
static _Atomic int started, finished;

static void *run(void *unused) {
  // This lets the first thread get under way.
  usleep(2000);
  exported(1);
  started++;
  exported(1999999);
  finished++;
  for (;;) pause();
}

static void start(void) {
  if (FIRST) exported(1);
  pthread_t thread;
  for (int i = 0; i < 3; i++) pthread_create(&thread, 0, run, 0);
  if (FIRST) exported(1999999);
  while (started < 3) {}
}

__attribute__((used, section(SECTION))) static void (*const entry)(void) = start;

void finish(void) {
  if (!FIRST) exported(2000000);
  while (finished < 3) usleep(1000);
  raise(SIGKILL);
}
