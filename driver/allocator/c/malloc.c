// mimalloc as the program's `malloc`. These are the functions that glibc's manual lists under
// "Replacing malloc", and musl needs no others. mimalloc's own overrides define many more names, which
// could clash with the program's.
#include "src/static.c"

#include "common.h"

// pgokit recognizes the program by this section, which is `ALLOCATOR` in `common/objfile`.
__asm__(".pushsection .extra.pgokit.allocator,\"\",%progbits\n.byte 0\n.popsection");

char pgokit_malloc_is_mimalloc;

EXPORTED __attribute__((flatten)) void *malloc(size_t size) { return mi_malloc(padded(size)); }
EXPORTED __attribute__((flatten)) void free(void *block) { mi_free(block); }
EXPORTED size_t malloc_usable_size(void *block) { return mi_usable_size(block); }

EXPORTED void *calloc(size_t count, size_t size) {
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? (errno = ENOMEM, NULL) : mi_zalloc(padded(total));
}

EXPORTED void *realloc(void *block, size_t size) {
#if defined(__GLIBC__) && !defined(MI_LIBC_MUSL)
    // Programs written for glibc use this to free a block.
    if (block && size == 0) return mi_free(block), NULL;
#endif
    return mi_realloc(block, padded(size));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size) {
    return mi_posix_memalign(block, alignment, padded(size));
}

// Like glibc's, this rounds the alignment up to a power of two.
EXPORTED void *memalign(size_t alignment, size_t size) {
    size_t power = 16;
    while (power && power < alignment) power *= 2;
    return power ? mi_malloc_aligned(padded(size), power) : (errno = EINVAL, NULL);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
EXPORTED void *valloc(size_t size) { return mi_valloc(size); }
EXPORTED void *pvalloc(size_t size) { return mi_pvalloc(size); }

// mimalloc's own constructor has the priority 101.
__attribute__((constructor(102))) static void check_malloc(void) {
    void *(*volatile allocate)(size_t) = malloc;
    void (*volatile release)(void *) = free;
    void *block = allocate(1);
    pgokit_malloc_is_mimalloc = mi_any_heap_contains(block);
    release(block);
}
