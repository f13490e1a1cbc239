// Loads, uses and unloads a library 500 times. Prints how the number of mappings, of mapped pages and of
// resident pages has grown since the tenth time.
#include "work.h"
#include <dlfcn.h>

static void *(*run)(void *);
static pthread_barrier_t barrier;

static void *serve(void *unused) {
  for (;;) pthread_barrier_wait(&barrier), run((void *)5), pthread_barrier_wait(&barrier);
}

static void measure(long usage[3], int sign) {
  FILE *maps = fopen("/proc/self/maps", "r"), *sizes = fopen("/proc/self/statm", "r");
  for (int c; (c = getc(maps)) != EOF;) usage[0] += sign * (c == '\n');
  for (long i = 1, pages; i < 3 && fscanf(sizes, "%ld", &pages); i++) usage[i] += sign * pages;
  fclose(maps), fclose(sizes);
}

int main(int argc, char **argv) {
  long growth[3] = {0};
  pthread_t thread;
  pthread_barrier_init(&barrier, NULL, 2);
  if (IS("alive")) pthread_create(&thread, NULL, serve, NULL);
  for (int load = 0; load < 500; load++) {
    if (load == 10) measure(growth, -1);
    void *library = dlopen("./library.so", RTLD_NOW);
    run = dlsym(library, "library_work");
    if (IS("alone")) run((void *)5);
    if (IS("ended")) pthread_create(&thread, NULL, run, (void *)5), pthread_join(thread, NULL);
    if (IS("alive")) pthread_barrier_wait(&barrier), pthread_barrier_wait(&barrier);
    dlclose(library);
  }
  measure(growth, 1);
  printf("%ld %ld %ld", growth[0], growth[1], growth[2]);
}
