#include "work.h"

// More than fits the room that the loader keeps for static thread-local storage.
#ifdef LARGE
__thread char large[100000];
#endif

__attribute__((constructor)) static void loaded(void) { work(1); }
__attribute__((destructor)) static void unloaded(void) { work(10); }

void *library_work(void *steps) {
#ifdef LARGE
  large[(long)steps % 9]++;
#endif
  work((long)steps);
  return NULL;
}
