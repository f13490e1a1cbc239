// An interpreter with computed gotos. Each "runs" comment says how often its line runs.
volatile long sink;

enum { ADD, ODD, SUM, LOOP, STOP };

static inline void sum(int rounds) {
  for (int i = 0; i < rounds; i++)
    sink += i;
}

__attribute__((noinline)) void run(const char *code, long left, int rounds) { // runs 3
  static void *const handlers[] = {&&add, &&odd, &&sum, &&loop, &&stop};
  const char *next = code;
  goto *handlers[*next++];
add:
  sink += 7; // runs 600000
  goto *handlers[*next++];
odd:
  if (left % 200 != 0) // runs 300000
    sink ^= left; // runs 298500
  else
    sink = sink * 3 + sink; // runs 1500
  goto *handlers[*next++];
sum:
  sum(rounds);
  goto *handlers[*next++];
loop:
  if (--left) // runs 300000
    next = code;
  goto *handlers[*next++];
stop:
  sink = 0; // runs 3
}

int main(int count, char **words) {
  static const char code[] = {ADD, ODD, ADD, SUM, LOOP, STOP};
  for (int i = 0; i < 3; i++)
    run(code, 100000 * count, 5 * count);
}
