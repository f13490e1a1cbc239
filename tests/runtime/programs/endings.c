#include "work.h"
#include <setjmp.h>

static jmp_buf back;
__attribute__((noinline)) void leave_at(int i, int by_jump) {
  if (i == 999) by_jump ? longjmp(back, 1) : exit(0);
}
volatile int sink;
__attribute__((noinline)) void loop(int by_jump, int limit) {
  for (int i = 0; i < limit; i++) sink = i, leave_at(i, by_jump);
}

__attribute__((constructor(101))) static void first(void) { work(1); }
__attribute__((destructor(101))) static void last(void) { work(10); }
static void earlier_than_the_runtime(void) { work(2); }
__attribute__((used, section(".preinit_array"))) static void (*preinit)(void) = earlier_than_the_runtime;

int main(int argc, char **argv) {
  work(997);
  if (IS("_exit")) _exit(0);
  if (IS("quick_exit")) quick_exit(0);
  if (IS("abort")) abort();
  if (IS("exec")) execl("/bin/true", "true", NULL);
  if (IS("exec-self")) execl(argv[0], argv[0], "_exit", NULL);
  if (IS("term")) raise(SIGTERM);
  if (IS("kill")) raise(SIGKILL);
  if (IS("segfault")) *(volatile int *)8 = 1;
  if (IS("chdir") && chdir("/")) return 1;
  if (IS("exit-in-loop")) loop(0, 5000 * argc);
  if (IS("jump-from-loop") && !setjmp(back)) loop(1, 5000 * argc);
  if (IS("status")) return 7;
  if (IS("delete")) return system("rm -r raw");
  if (IS("handlers"))
    for (int number = 1; number < 32; number++) {
      struct sigaction action = {0};
      sigaction(number, NULL, &action);
      if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) return number;
    }
}
