// Works in a thread, in a child and in a shared library. With an argument, it goes on until it is killed.
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORK(name) \
  __attribute__((noinline)) void name(void) { for (volatile int i = 0; i < 20000000; i++) {} }

#ifdef LIBRARY
WORK(in_library)
#else
void in_library(void);
WORK(in_thread)
WORK(in_late_thread)
WORK(in_child)
static int endless;

static void *late(void *unused) { in_late_thread(); return 0; }

static void *early(void *unused) {
  do in_thread(); while (endless);
  return 0;
}

int main(int argc, char **argv) {
  endless = argc > 1;
  pid_t parent = getpid();
  if (fork() == 0) {
    do in_child(); while (endless && getppid() == parent);
    _exit(0);
  }
  pthread_t first, second;
  pthread_create(&first, 0, early, 0);
  puts("ready");
  fflush(stdout);
  do {
    in_library();
    pthread_create(&second, 0, late, 0);
    pthread_join(second, 0);
  } while (endless);
  pthread_join(first, 0);
  wait(0);
  return 3;
}
#endif
