// Uses each form of `new`, and moves a fiber to another thread between its allocations.
#include <cstdint>
#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>
#include <thread>
#include <ucontext.h>

struct alignas(256) Wide { char byte; };
static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 4;
static ucontext_t fiber, host;
static int handled;

static void wander() {
    for (int move = 1; move < 80; move++) {
        for (int n = 0; n < 3000; n++) kept = new long(n), delete (long *)kept;
        kept = new long[3];
        swapcontext(&fiber, &host);
        delete[] (long *)kept;
    }
}

static void host_the_fiber() { swapcontext(&host, &fiber); }

int main() {
    static char stack[1 << 18];
    getcontext(&fiber), fiber.uc_stack = {stack, 0, sizeof stack}, fiber.uc_link = &host;
    makecontext(&fiber, wander, 0);
    for (int n = 0; n < 40; n++) std::thread(host_the_fiber).join(), host_the_fiber();

    kept = new Wide[3], std::printf("%d\n", int((uintptr_t)kept % 256)), delete[] (Wide *)kept;
    std::printf("%d\n", !(kept = new (std::nothrow) char[too_much]));
    std::set_new_handler([] { if (++handled == 3) std::set_new_handler(nullptr); });
    try {
        kept = new char[too_much];
    } catch (const std::bad_alloc &error) {
        std::printf("%s after %d\n", error.what(), handled);
    }
    // The library allocates the message, and the program frees its copy.
    try {
        (void)std::string(40, 'x').at(99);
    } catch (const std::out_of_range &error) {
        std::puts(std::string(error.what()).c_str());
    }
}
