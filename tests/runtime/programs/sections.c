// Asks the runtime about the records, and saves the profile through a buffer of a fixed size.
#include <stdint.h>
#include <stdio.h>

char *__llvm_profile_begin_data(void), *__llvm_profile_end_data(void), *__llvm_profile_iterate_data(char *);
uint64_t __llvm_profile_get_num_data(char *, char *), __llvm_profile_get_data_size(char *, char *);
uint64_t __llvm_profile_counter_entry_size(void), __llvm_profile_get_size_for_buffer(void);
uint8_t __llvm_profile_get_num_padding_bytes(uint64_t);
void __llvm_profile_recursive_mkdir(char *), __llvm_profile_set_page_size(unsigned);
int __llvm_profile_write_buffer(char *), __llvm_profile_check_compatibility(const char *, uint64_t);

int both(int a, int b) { return a && b; }

int main(void) {
  static char buffer[10000] __attribute__((aligned(8))), path[] = "made/here/buffer.profraw";
  char *begin = __llvm_profile_begin_data(), *end = __llvm_profile_end_data();
  for (char *record = begin; record < end; record = __llvm_profile_iterate_data(record)) puts("a record");
  printf("%lu %lu ", __llvm_profile_get_num_data(begin, end), __llvm_profile_get_data_size(begin, end));
  printf("%lu %d\n", __llvm_profile_counter_entry_size(), __llvm_profile_get_num_padding_bytes(13));
  __llvm_profile_set_page_size(4096);
  __llvm_profile_recursive_mkdir(path);
  uint64_t size = __llvm_profile_get_size_for_buffer();
  if (!both(1, 2) || size > sizeof buffer || __llvm_profile_write_buffer(buffer)) return 1;
  return __llvm_profile_check_compatibility(buffer, size) || !fwrite(buffer, size, 1, fopen(path, "w"));
}
