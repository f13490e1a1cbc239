// Work with known counts: each step has one counter, one indirect call and one memory operation.
#define _GNU_SOURCE 1
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif
#define LOCAL __attribute__((noinline, weak, visibility("hidden")))
LOCAL void target(void) { __asm__ volatile(""); }
static void (*volatile pointer)(void) = target;
static volatile size_t size = 16;
LOCAL void step(char *buffer) {
  memset(buffer, 1, size);
  pointer();
}
LOCAL void work(long steps) {
  char buffer[16];
  while (steps--) step(buffer);
}
#ifdef __cplusplus
}
#endif

#define IS(mode) (!strcmp(argv[1], mode))
