// Every replaceable `operator new` and `operator delete`. The C++ library's own would also end in our
// `malloc`, but a preloaded library could replace some of them, and the inlined fast paths would then
// meet its blocks. No C++ header is used, so this fits libstdc++ and libc++ alike.
#include "common.h"

extern "C" {
HIDDEN void *mi_malloc(size_t size) noexcept;
HIDDEN void *mi_malloc_aligned(size_t size, size_t alignment) noexcept;
HIDDEN void mi_free(void *block) noexcept;
}

#pragma GCC visibility push(default)

namespace std {
enum class align_val_t : size_t {};
struct nothrow_t;
void (*get_new_handler() noexcept)();
[[noreturn]] void __throw_bad_alloc();
}
using std::align_val_t, std::nothrow_t;

template <typename Allocate> static void *or_throw(Allocate allocate) {
    for (;;) {
        void *block = allocate();
        if (__builtin_expect(block != nullptr, 1)) return block;
        auto handler = std::get_new_handler();
        if (!handler) std::__throw_bad_alloc();
        handler();
    }
}

template <typename... Arguments> static void *or_null(Arguments... arguments) noexcept {
    try {
        return operator new(arguments...);
    } catch (...) {
        return nullptr;
    }
}

#define DEFINE_ALL(NEW, DELETE)                                                                     \
    void *NEW(size_t size) { return or_throw([=] { return mi_malloc(padded(size)); }); }             \
    void *NEW(size_t size, align_val_t to) {                                                        \
        return or_throw([=] { return mi_malloc_aligned(padded(size), size_t(to)); });               \
    }                                                                                               \
    void *NEW(size_t size, const nothrow_t &) noexcept { return or_null(size); }                    \
    void *NEW(size_t size, align_val_t to, const nothrow_t &) noexcept { return or_null(size, to); } \
    void DELETE(void *block) noexcept { mi_free(block); }                                           \
    void DELETE(void *block, size_t) noexcept { mi_free(block); }                                   \
    void DELETE(void *block, align_val_t) noexcept { mi_free(block); }                              \
    void DELETE(void *block, size_t, align_val_t) noexcept { mi_free(block); }                      \
    void DELETE(void *block, const nothrow_t &) noexcept { mi_free(block); }                        \
    void DELETE(void *block, align_val_t, const nothrow_t &) noexcept { mi_free(block); }

DEFINE_ALL(operator new, operator delete)
DEFINE_ALL(operator new[], operator delete[])
