// Seccomp filters, each of which stays for all later threads, children and programs.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), RETURN(SECCOMP_RET_ALLOW)
#define INSTALL(...)                                                                        \
  struct sock_filter filter[] = {LOAD(nr), __VA_ARGS__};                                    \
  struct sock_fprog program = {sizeof filter / sizeof *filter, filter};                     \
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) \
  exit(99)

// Kills for any call but those of the C library, its loader and LLVM's runtime.
static void allow_only_stocks_calls(void) {
  INSTALL(ALLOW(access), ALLOW(arch_prctl), ALLOW(brk), ALLOW(clone), ALLOW(clone3), ALLOW(close),
          ALLOW(execve), ALLOW(exit), ALLOW(exit_group), ALLOW(fcntl), ALLOW(fstat), ALLOW(ftruncate),
          ALLOW(futex), ALLOW(getpid), ALLOW(getrandom), ALLOW(gettid), ALLOW(lseek), ALLOW(madvise),
          ALLOW(mkdir), ALLOW(mmap), ALLOW(mprotect), ALLOW(munmap), ALLOW(newfstatat), ALLOW(openat),
          ALLOW(prctl), ALLOW(pread64), ALLOW(prlimit64), ALLOW(read), ALLOW(rseq), ALLOW(rt_sigaction),
          ALLOW(rt_sigprocmask), ALLOW(set_robust_list), ALLOW(set_tid_address), ALLOW(tgkill),
          ALLOW(uname), ALLOW(wait4), ALLOW(write), RETURN(SECCOMP_RET_KILL_PROCESS));
}

// As FUSE does with direct_io.
static void refuse_shared_mappings(void) {
  INSTALL(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 3), LOAD(args[3]),
          BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_SHARED, 0, 1), RETURN(SECCOMP_RET_ERRNO | ENODEV),
          RETURN(SECCOMP_RET_ALLOW));
}

// As Linux before 4.14 does for all the advice that the runtime gives.
static void refuse_advice(void) {
  INSTALL(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 1), RETURN(SECCOMP_RET_ERRNO | EINVAL),
          RETURN(SECCOMP_RET_ALLOW));
}
