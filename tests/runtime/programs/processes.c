#include "work.h"
#include <spawn.h>
#include <sys/syscall.h>

extern char **environ;

static int work_long(void *unused) { return work(20000000), 0; }

int main(int argc, char **argv) {
  char *again[] = {argv[0], "work", "5", NULL};
  if (IS("work")) work(atol(argv[2]));
  if (IS("forever")) for (;;) work(1);
  // Reads numbers of steps, and answers each when it is done.
  if (IS("serve")) for (long steps; scanf("%ld", &steps) == 1; puts("done"), fflush(stdout)) work(steps);
  if (IS("fork")) {
    work(1000);
    fork(), fork();
    work(2000000);
  }
  if (IS("_Fork") || IS("syscall") || IS("clone")) {
    static char stack[65536];
    work(1000);
    if (IS("_Fork")) _Fork();
    if (IS("syscall")) syscall(SYS_fork);
    if (IS("clone")) clone(work_long, stack + sizeof stack, SIGCHLD, NULL);
    work_long(NULL);
  }
  if (IS("vfork") || IS("spawn")) {
    work(1000);
    pid_t child;
    if (IS("spawn")) posix_spawn(&child, argv[0], NULL, NULL, again, environ);
    else if (!vfork()) execv(argv[0], again), _exit(1);
    work(100);
  }
  if (IS("daemon")) {
    work(1000);
    if (!fork()) {
      setsid();
      for (int descriptor = 0; descriptor < 1024; descriptor++) close(descriptor);
      if (chdir("/")) return 1;
      fork();
      work(2000000);
    }
  }
  if (IS("many"))
    for (long run = 0, at_once = atol(argv[3]); run < atol(argv[2]); run++) {
      if (run >= at_once) wait(NULL);
      again[2] = argv[4];
      if (!fork()) execv(argv[0], again), _exit(1);
    }
  while (wait(NULL) > 0) {}
}
