// A library whose constructor and fork handlers start threads and wait for them.
#include "work.h"

static void *worker(void *unused) { return work(1), NULL; }
static void run(void *(*function)(void *)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, NULL) || pthread_join(thread, NULL)) abort();
}
static void *manager(void *unused) { return run(worker), NULL; }
static void run_manager(void) { run(manager); }

__attribute__((constructor)) static void loaded(void) {
  run_manager();
  pthread_atfork(run_manager, run_manager, run_manager);
}

__thread char large[4096];
char *keep_large(void) { return large; }
volatile int handled;
void handler(int number) { work(1), handled++; }
