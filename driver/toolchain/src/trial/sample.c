/* The trial's program: a little of everything that counter placement and annotation deal with. */
typedef int (*step)(int);
static volatile int sink;
static char from[64], to[64];

static int twice(int n) { return 2 * n; }
static int less(int n) { return n - 1; }
static step volatile steps[2] = {twice, less};

__attribute__((noinline)) int branches(int n) {
  switch (n % 7) {
  case 0: sink++; /* falls through */
  case 3: sink += 2; break;
  case 5: return sink;
  }
  if (n & 1 && sink & 2)
    sink--;
  return n % 5 ? n : sink;
}

__attribute__((noinline)) static int loops(int n) {
  int sum = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++) {
      if (sink == -j - 9)
        return 0;
      sum += j & 3 ? 1 : sink;
    }
  return sum;
}

__attribute__((noinline)) int values(int n) {
  __builtin_memcpy(to, from, n % 9 ? 4 : n % 50);
  return steps[n % 16 == 0](n) + __builtin_memcmp(to, from, n % 3);
}

__attribute__((noinline)) int jumps(int n) {
  static void *const targets[] = {&&add, &&skip, &&end};
  goto *targets[n & 1];
add:
  sink++;
skip:
  goto *targets[n-- > 0 ? n & 1 : 2];
end:
  return n;
}

int never(int n) { return n > 3 ? loops(n) : sink; }

int main(void) {
  for (int i = 0; i < 3000; i++)
    sink = (branches(i) + loops(i % 8) + values(i) + jumps(i % 4)) & 0xff;
  return 0;
}
