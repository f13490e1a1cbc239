// LLVM inverts each of these tests. Each holds in a tenth of its calls.
#define DIRTY 8
#define is_clean(flags) (!((flags) & DIRTY))
volatile int yeses, noes;
__attribute__((noinline)) void yes(void) { yeses++; }
__attribute__((noinline)) void no(void) { noes++; }

__attribute__((noinline)) void masked(unsigned flags) {
  if ((flags & DIRTY) == DIRTY)
    yes();
  else
    no();
}

static void odd(unsigned n) {
  if (n % 2 == 1)
    yes();
  else
    no();
}

static void negative(int x) {
  if (-x > 0)
    yes();
  else
    no();
}

static void negated(int x) {
  if (!x)
    yes();
  else
    no();
}

static void hidden(unsigned flags) {
  if (is_clean(flags))
    yes();
  else
    no();
}

int main(void) {
  for (volatile int i = 0; i < 1000; i++) {
    int holds = i < 100;
    masked(holds * DIRTY);
    odd(holds + 2 * i);
    negative(i - 100);
    negated(i / 100);
    hidden(i / 100 ? DIRTY : i & 1);
  }
}
