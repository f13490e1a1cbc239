// What the allocator and its inlined fast paths must agree on.
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))

// mimalloc aligns its smallest blocks to 8 bytes, and C libraries align every block to 16.
static inline size_t padded(size_t size) { return size < 16 ? 16 : size; }

// Whether `malloc` really is mimalloc's. Valgrind replaces it even inside the program.
extern HIDDEN char pgokit_malloc_is_mimalloc;
