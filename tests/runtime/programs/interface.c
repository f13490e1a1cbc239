#include "work.h"
#include <stdint.h>

void __llvm_profile_set_filename(const char *), __llvm_profile_reset_counters(void);
int __llvm_profile_dump(void), __llvm_profile_write_file(void), __llvm_profile_write_buffer(char *);
uint64_t __llvm_profile_get_size_for_buffer(void);

// Each argument is a number of steps, a call, or a new file name.
int main(int argc, char **argv) {
  for (; argv[1]; argv++) {
    if (IS("reset")) __llvm_profile_reset_counters();
    else if (IS("dump")) { if (__llvm_profile_dump()) return 1; }
    else if (IS("write")) { if (__llvm_profile_write_file()) return 1; }
    else if (IS("kill")) raise(SIGKILL);
    else if (IS("buffer")) {
      uint64_t size = __llvm_profile_get_size_for_buffer();
      char *buffer = memset(malloc(size), 0xff, size);
      if (__llvm_profile_write_buffer(buffer)) return 1;
      fwrite(buffer, 1, size, fopen("buffer", "w"));
    } else if (atol(argv[1])) work(atol(argv[1]));
    else __llvm_profile_set_filename(argv[1]);
  }
}
