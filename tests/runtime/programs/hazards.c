// Enters the runtime at awkward moments. Each mode prints the number of steps that it took.
#include "work.h"
#include "sandbox.h"
#include <dlfcn.h>

static void (*handler)(int);
static volatile int *handled, going, stopping;

static void load_helper(void) {
  void *helper = dlopen("./helper.so", RTLD_NOW);
  handler = dlsym(helper, "handler"), handled = dlsym(helper, "handled");
}

static pthread_t start(void *(*function)(void *)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, NULL)) abort();
  return thread;
}

static void *one_step(void *unused) { return work(1), NULL; }

static void *allocate(void *unused) {
  for (; !stopping; going = 1) {
    void *volatile block = malloc(5000);
    free(block);
  }
  return NULL;
}

static void *start_threads(void *unused) {
  for (int i = 0; i < 200; i++) pthread_join(start(one_step), NULL);
  return stopping = 1, NULL;
}

static void *write_lines(void *unused) {
  for (; !stopping; going = 1)
    for (int stream = 0; stream < 3; stream++)
      if (write(stream, "a line", 6) != -1 || errno != EBADF) abort();
  return NULL;
}

// Tells how much of the stack a thread's first counts in the helper take.
static void *measure_stack(void *unused) {
  volatile char *below = (char *)__builtin_frame_address(0) - 20000;
  for (int i = 0; i < 19800; i++) below[i] = 0x5a;
  handler(0);
  long untouched = 0;
  while (below[untouched] == 0x5a) untouched++;
  return (void *)(20000 - untouched);
}

int main(int argc, char **argv) {
  long steps = 1;
  if (IS("load")) load_helper();
  if (IS("fork")) {
    load_helper();
    if (!fork()) work(10), _exit(0);
    steps += 13;
  }
  if (IS("fork-beside-threads")) {
    pthread_t starter = start(start_threads);
    for (steps = 200; !stopping; steps += 2, wait(NULL))
      if (!fork()) work(1), pthread_join(start(one_step), NULL), _exit(0);
    pthread_join(starter, NULL);
  }
  if (IS("signal-in-malloc")) {
    load_helper();
    signal(SIGPROF, handler);
    for (int i = 0; i < 30; i++, steps++) {
      going = stopping = 0;
      pthread_t thread = start(allocate);
      while (!going) usleep(100);
      pthread_kill(thread, SIGPROF);
      while (*handled <= i) usleep(100);
      stopping = 1, pthread_join(thread, NULL);
    }
  }
  if (IS("stack")) {
    load_helper();
    void *used;
    pthread_join(start(measure_stack), &used);
    if ((long)used > 2560) return fprintf(stderr, "%ld bytes of stack\n", (long)used);
    steps++;
  }
  if (IS("closed-streams")) {
    int output = dup(1);
    close(0), close(1), close(2);
    pthread_t writer = start(write_lines);
    while (!going) usleep(100);
    for (steps = 0; steps < 30; steps++, wait(NULL))
      if (!fork()) work(1), _exit(0);
    start_threads(NULL), steps += 200;
    pthread_join(writer, NULL), dup2(output, 1);
  }
  if (IS("sandbox")) {
    allow_only_stocks_calls();
    if (!fork()) pthread_join(start(one_step), NULL), exit(0);
    pthread_join(start(one_step), NULL), steps++;
  }
  for (int status; wait(&status) > 0;)
    if (status) return 1;
  printf("%ld", steps);
}
