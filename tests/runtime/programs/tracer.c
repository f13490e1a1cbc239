// tracer N PROGRAM...: fails the Nth system call that is made outside the C library and its loader,
// in any thread or child of the program, and writes the number of such calls to the file `calls`.
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static int is_in_c_library(pid_t task, unsigned long address) {
  char line[1000];
  sprintf(line, "/proc/%d/maps", task);
  FILE *maps = fopen(line, "r");
  for (unsigned long start, end; fgets(line, sizeof line, maps);)
    if (sscanf(line, "%lx-%lx", &start, &end) == 2 && start <= address && address < end) break;
  fclose(maps);
  return strstr(line, "/libc.so") || strstr(line, "/ld-linux");
}

int main(int argc, char **argv) {
  long doomed = atol(argv[1]), calls = 0;
  pid_t first = fork(), failing = 0;
  if (!first) {
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execv(argv[2], argv + 2);
    _exit(127);
  }
  int status, result = 127;
  waitpid(first, &status, 0);
  ptrace(PTRACE_SETOPTIONS, first, 0,
         PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_EXITKILL);
  ptrace(PTRACE_SYSCALL, first, 0, 0);
  for (pid_t task; (task = waitpid(-1, &status, __WALL)) > 0;) {
    if (!WIFSTOPPED(status)) {
      if (task == first) result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      continue;
    }
    int stop = WSTOPSIG(status);
    struct user_regs_struct registers;
    if (stop == (SIGTRAP | 0x80) && !ptrace(PTRACE_GETREGS, task, 0, &registers)) {
      if (task == failing) {
        registers.rax = -EIO, failing = 0;
      } else if (registers.rax == -ENOSYS && !is_in_c_library(task, registers.rip) && ++calls == doomed) {
        failing = task;
        // A descriptor is gone even if closing it fails.
        if (registers.orig_rax != SYS_close) registers.orig_rax = -1;
      }
      ptrace(PTRACE_SETREGS, task, 0, &registers);
    }
    int is_ours = (stop & 0x7f) == SIGTRAP || stop == SIGSTOP;
    ptrace(PTRACE_SYSCALL, task, 0, is_ours ? 0 : stop);
  }
  fprintf(fopen("calls", "w"), "%ld", calls);
  return result;
}
