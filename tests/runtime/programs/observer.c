// Goes through each entry of the runtime, and prints what of its own state the runtime could change.
#include "work.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>

int __llvm_profile_write_file(void);

static void observe(const char *moment) {
  int error = errno, descriptors = 0;
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  for (int descriptor = 0; descriptor < 100; descriptor++) descriptors += fcntl(descriptor, F_GETFD) >= 0;
  printf("%s: errno %d, mask %lx, %d descriptors\n", moment, error, *(long *)&mask, descriptors);
  fflush(stdout);
}

static void work_and_observe(void (*work)(long), const char *moment) {
  errno = 77;
  work(100);
  observe(moment);
}

static void *in_thread(void *work) { return work_and_observe(work, "thread"), NULL; }

static void run_thread(void *work) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, in_thread, work) || pthread_join(thread, NULL)) exit(1);
}

// 511 steps in all.
int main(void) {
  observe("start");
  sigset_t one;
  sigemptyset(&one), sigaddset(&one, SIGUSR2), pthread_sigmask(SIG_BLOCK, &one, NULL);
  work_and_observe(work, "main");
  run_thread(work);
  if (!fork()) work_and_observe(work, "child"), exit(3);
  int status;
  wait(&status);
  void *library = dlopen("./library.so", RTLD_NOW);
  run_thread(dlsym(library, "library_work"));
  dlclose(library);
  errno = 78;
  __llvm_profile_write_file();
  work_and_observe(work, "end");
  return WEXITSTATUS(status) + 4;
}
