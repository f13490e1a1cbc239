// In a static program, a resolver runs before there is a thread pointer.
#include "work.h"

static void chosen(void) { work(10); }
static void *resolve(void) {
  // The C library's `memset` has not been chosen yet.
  void (*volatile call)(void) = target;
  call();
  return chosen;
}
void function(void) __attribute__((ifunc("resolve")));

__attribute__((visibility("default"))) int main(void) { return function(), 0; }
