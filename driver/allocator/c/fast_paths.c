// What the backends of our LTO inline at hot calls on x86-64: taking a block from the free list of this
// thread's page, and putting one back. Every other case goes to the function that was called.
//
// This must agree with `mi_page_malloc_zero` and `mi_free_block_local` in mimalloc. It cannot use them,
// since the optimizer may keep their thread pointer across a call, after which a fiber can be on
// another thread. Volatile assembly reads it each time.
#include "mimalloc.h"
#include "mimalloc/types.h"
#include "mimalloc/alloc/page.h"
#include "mimalloc/heap/theap.h"

#include "common.h"

#if MI_SECURE || MI_PADDING || MI_SAMPLE || MI_STATS || MI_QSBR || !MI_PAGE_META_IS_ALIGNED
#error "mimalloc's own fast paths do more in this configuration"
#endif

#define INLINED __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(condition, 1)
// A page counts its blocks in use in the lowest 16 bits of one word, and its allocations in the next 16.
enum { ONE_MORE_BLOCK = 0x10001 };

static inline void *allocate(size_t size, void *(*otherwise)(size_t)) {
    if (LIKELY(size <= MI_SMALL_SIZE_MAX)) {
        mi_theap_t *heap;
        __asm__ volatile("movq %%fs:__mi_theap_default@tpoff, %0" : "=r"(heap));
        mi_page_t *page = mi_theap_get_free_small_page(heap, padded(size), false);
        mi_block_t *block = page->free;
        if (LIKELY(block != NULL)) {
            page->free = mi_block_next(page, block);
            page->xused.used_alloc += ONE_MORE_BLOCK;
            return block;
        }
    }
    return otherwise(size);
}

static inline bool try_to_free(void *block) {
    if (!LIKELY(pgokit_malloc_is_mimalloc && block)) return false;
    mi_page_t *page = mi_page_meta_load(mi_aligned_ptr_page0(block));
    mi_thread_id_t thread;
    __asm__ volatile("movq %%fs:0, %0" : "=r"(thread));
    // The page's flags are in the same word, and must be clear. Its other fields are only its owner's.
    if (!LIKELY(mi_page_xthread_id(page) == thread)) return false;
    mi_used_t used = page->xused;
    used.used_alloc--;
    if (!LIKELY(mi_xused_used_count(used) != 0 || page->retire_expire != 0)) return false;
    mi_block_set_next(page, block, page->local_free);
    page->xused = used;
    page->local_free = block;
    return true;
}

#define ALLOCATING(NAME)   \
    void *NAME(size_t size); \
    INLINED void *pgokit_fast_##NAME(size_t size) { return allocate(size, NAME); }
#define FREEING(NAME)                          \
    void NAME(void *block) __attribute__((nothrow)); \
    INLINED void pgokit_fast_##NAME(void *block) { if (!try_to_free(block)) NAME(block); }
#define FREEING_SIZED(NAME)                                 \
    void NAME(void *block, size_t size) __attribute__((nothrow)); \
    INLINED void pgokit_fast_##NAME(void *block, size_t size) { if (!try_to_free(block)) NAME(block, size); }

ALLOCATING(malloc) ALLOCATING(_Znwm) ALLOCATING(_Znam)
FREEING(free) FREEING(_ZdlPv) FREEING(_ZdaPv)
FREEING_SIZED(_ZdlPvm) FREEING_SIZED(_ZdaPvm)
