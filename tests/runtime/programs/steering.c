// Calls the rest of LLVM's interface, and prints what it answers.
#include "work.h"
#include <signal.h>
#include <stdint.h>
#include <sys/stat.h>

#ifdef OWN
int __llvm_profile_runtime;
#endif
void __llvm_profile_initialize_file(void), __llvm_profile_set_filename(const char *);
void __llvm_profile_reset_counters(void), __llvm_profile_set_dir_mode(unsigned);
const char *__llvm_profile_get_filename(void), *__llvm_profile_get_path_prefix(void);
int __llvm_profile_register_write_file_atexit(void), __llvm_profile_write_file(void);
int __llvm_profile_is_continuous_mode_enabled(void), __llvm_profile_set_file_object(FILE *, int);
int __llvm_profile_write_buffer(char *), __llvm_profile_merge_from_buffer(const char *, uint64_t);
int __llvm_profile_check_compatibility(const char *, uint64_t);
uint64_t __llvm_profile_get_size_for_buffer(void), __llvm_profile_get_magic(void);
uint64_t __llvm_profile_get_version(void);

int main(int argc, char **argv) {
  for (; argv[1]; argv++) {
    if (IS("initialize")) __llvm_profile_initialize_file();
    else if (IS("setenv")) setenv("LLVM_PROFILE_FILE", "raw/later.profraw", 1);
    else if (IS("at-exit")) printf("%d\n", __llvm_profile_register_write_file_atexit());
    else if (IS("write")) printf("%d\n", __llvm_profile_write_file());
    else if (IS("names")) printf("%s in %s\n", __llvm_profile_get_filename(), __llvm_profile_get_path_prefix());
    else if (IS("continuous")) printf("%d\n", __llvm_profile_is_continuous_mode_enabled());
    else if (IS("format")) printf("%lx %lx\n", __llvm_profile_get_magic(), __llvm_profile_get_version());
    else if (IS("stream")) printf("%d\n", __llvm_profile_set_file_object(fopen("raw/stream.profraw", "w+"), 0));
    else if (IS("merging-stream")) printf("%d\n", __llvm_profile_set_file_object(fopen("raw/stream.profraw", "r+"), 1));
    else if (IS("kill")) raise(SIGKILL);
    else if (IS("mode")) {
      struct stat folder;
      umask(0), __llvm_profile_set_dir_mode(0731), __llvm_profile_set_filename("raw/new/a.profraw");
      printf("%o\n", stat("raw/new", &folder) ? 0 : folder.st_mode);
    } else if (IS("merge")) {
      uint64_t size = __llvm_profile_get_size_for_buffer();
      char *buffer = malloc(size);
      __llvm_profile_write_buffer(buffer);
      printf("%d", __llvm_profile_check_compatibility(buffer, size));
      printf("%d", __llvm_profile_merge_from_buffer(buffer, size));
      buffer[0]++;
      printf("%d%d\n", __llvm_profile_check_compatibility(buffer, size), __llvm_profile_check_compatibility(buffer, 9));
    } else if (IS("merge-file")) {
      static char contents[1 << 20];
      uint64_t size = fread(contents, 1, sizeof contents, fopen("earlier", "r"));
      // No part of a profile may lead a reader astray.
      for (uint64_t cut = 0; cut < size; cut += 8) __llvm_profile_check_compatibility(contents, cut);
      printf("%d\n", __llvm_profile_merge_from_buffer(contents, size));
    } else if (atol(argv[1])) work(atol(argv[1]));
    else __llvm_profile_set_filename(argv[1]);
  }
}
