// Calls each routine hot with sizes from argv[1] to argv[2]. With a third argument, it goes on to all
// small sizes, between pages that fault when touched, and prints every result.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CASE __attribute__((noinline))
CASE int copy(char *a, char *b, size_t n) { return memcpy(a, b, n), 0; }
CASE int move(char *a, char *b, size_t n) { return memmove(a, b, n), 0; }
CASE int fill(char *a, char *b, size_t n) { return memset(a, 0x180 + n, n), 0; }
CASE int equal(char *a, char *b, size_t n) { return memcmp(a, b, n) == 0; }
CASE int order(char *a, char *b, size_t n) { return memcmp(a, b, n); }
CASE int text(char *a, char *b, size_t n) { return strcmp(a, b); }
CASE int prefix(char *a, char *b, size_t n) { return strncmp(a, b, n); }

enum { PAGE = 4096, MOST = 70 };

static char *fenced(void) {
  char *pages = mmap(0, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE);
  return pages + PAGE;
}

static char *left, *right;

// The sides are alike, but for one byte if `place` lies within them.
static void prepare(char *a, char *b, size_t n, size_t place) {
  for (size_t i = 0; i < n; i++) a[i] = b[i] = 1 + (i * 37 + n) % 250;
  if (place < n) (place % 2 ? a : b)[place] ^= 0x80, b[n - 1] += place % 3;
}

static void show(int result) {
  unsigned hash = 0;
  for (int i = 0; i < 2 * MOST; i++) hash = (hash * 31 + left[i]) * 31 + left[PAGE - 1 - i];
  printf("%d %x\n", (result > 0) - (result < 0), hash);
}

static void all_at(char *a, char *b, size_t n, size_t place, void (*report)(int)) {
  prepare(a, b, n, place);
  report(equal(a, b, n)), report(order(a, b, n)), report(prefix(a, b, n));
  if (n) a[n - 1] = b[n - 1] = 0, report(text(a, b, n));
  report(copy(a, b, n)), report(fill(a, b, n));
  prepare(a, b, n, place);
  report(move(a, a == left ? a + place % 9 : a - place % 9, n));
  report(move(a == left ? a + place % 9 : a - place % 9, a, n));
}

static void ignore(int result) {
  static volatile int sink;
  sink = result;
}

int main(int argc, char **argv) {
  left = fenced(), right = fenced();
  size_t least = atoi(argv[1]), span = atoi(argv[2]) - least + 1;
  for (size_t round = 0; round < 20000; round++) all_at(left, right, least + round % span, round % 3, ignore);
  for (size_t n = 0; n <= MOST && argc > 3; n++)
    for (size_t place = 0; place <= n; place++) {
      all_at(left, right + PAGE - n, n, place, show);
      all_at(left + PAGE - n, right, n, place, show);
    }
}
