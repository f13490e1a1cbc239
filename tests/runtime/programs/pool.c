// Is compiled without counters. Four threads run BODY at once, and then the first runs ENDING. A macro
// says how they start.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

extern void target(void), step(char *), repeat(long), (*callback)(void), bare(void);
static pthread_barrier_t all;

static void *run(void *argument) {
  long index = (long)argument;
  pthread_barrier_wait(&all);
  BODY;
  // A thread that had ended would leave its counters to another.
  pthread_barrier_wait(&all);
  return 0;
}

static void notify(union sigval value) { run(value.sival_ptr); }

static void start(void *index) {
  pthread_t thread;
#if PTHREAD
  pthread_create(&thread, 0, run, index);
#elif HIDDEN
  // This is what a library that was opened with RTLD_DEEPBIND calls.
  __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
  create(&thread, 0, run, index);
#elif TIMER
  timer_t timer;
  struct sigevent event = {{.sival_ptr = index}, .sigev_notify = SIGEV_THREAD, .sigev_notify_function = notify};
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, 0);
#endif
}

int main(void) {
  pthread_barrier_init(&all, 0, 5);
  for (long index = 0; index < 4; index++) start((void *)index);
  pthread_barrier_wait(&all);
  pthread_barrier_wait(&all);
  ENDING;
}
