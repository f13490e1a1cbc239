// Works 11 times over, in threads and in a forked child. With a second argument it is then killed.
#include "work.h"

static long steps;

static void *run(void *unused) {
  work(steps);
  return unused;
}

static void in_threads(int count) {
  pthread_t threads[8];
  for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, run, NULL);
  work(steps);
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
  steps = atol(argv[1]);
  work(steps);
  pid_t child = fork();
  in_threads(child ? 7 : 1);
  if (!child) _exit(0);
  waitpid(child, NULL, 0);
  if (argc > 2) raise(SIGKILL);
}
