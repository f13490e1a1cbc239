// Short-circuit conditions, which become selects: in loops, in branches, and as plain values.
#include <stdio.h>

#define APART __attribute__((noinline))

APART static int both(unsigned bits, int tries) {
    int sum = 0;
    for (; bits > 0 && tries > 0; bits &= bits - 1) {
        if (bits % 7 == 0) break;
        if (bits % 3 == 0) continue;
        sum += tries--;
    }
    return sum;
}

APART static int either(int left, int right) {
    int steps = 0;
    while (left > 0 || right > 3) left -= 2, right -= 1, steps += left * right;
    for (int round = 0; !(round > left + 9 || steps > 90); round++) steps += round * round % 7;
    if (left == -1 || steps > 40) putchar('.');
    return steps;
}

APART static int used_later(int left, int right) {
    int holds = left > 2 && right < 5;
    if (left % 8 == 0 && right > 1) putchar('!');
    return holds;
}

int main(void) {
    int sum = 0;
    for (int n = 0; n < 200; n++) sum += both(n * 37, n % 5) + either(n % 11, n % 13) + used_later(n, n % 9);
    printf("%d\n", sum);
}
