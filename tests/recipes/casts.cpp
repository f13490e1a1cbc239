// Prints a checksum of `dynamic_cast`s between all kinds of bases, on several threads, and on the
// objects of libraries that take each other's place in memory.
#include <cstdio>
#include <dlfcn.h>
#include <thread>
#include <utility>
#include <vector>

struct Base { virtual ~Base() {} };
struct Wanted : Base {};
#ifdef PLUGIN
struct Own : PLUGIN {};
extern "C" Base *make() { return new Own; }
#else
struct Other { virtual ~Other() {} long padding; };
struct Second : Other, Wanted {};
struct Crossed : Base, Other {};
struct Hidden : private Wanted { Base *base() { return this; } };
struct Left : Base {};
struct Twice : Left, Wanted {};
template <int N> struct Many : std::conditional_t<N % 3 == 0, Wanted, Base> {};

template <typename To> __attribute__((noinline)) static long place(Base *object) {
    To *cast = dynamic_cast<To *>(object);
    return cast ? 2 + ((char *)cast - (char *)object) : 1;
}
static long places(Base *it) { return place<Wanted>(it) * 7 + place<Other>(it) * 131 + place<Second>(it); }

// While it is being constructed, it is not yet a `Late`.
struct Early : virtual Wanted { long seen = places(this); };
struct Late : Other, Early {};

template <int... N> static std::vector<Base *> many(std::integer_sequence<int, N...>) { return {new Many<N>...}; }

int main() {
    // More classes than a cache has entries.
    std::vector<Base *> all = many(std::make_integer_sequence<int, 100>());
    Twice *twice = new Twice;
    all.insert(all.begin(), {new Second, new Crossed, (new Hidden)->base(), (Left *)twice, (Wanted *)twice, new Late});
    unsigned long sums[3] = {};
    auto work = [&](unsigned long *sum) {
        for (int round = 0; round < 300; round++) {
            for (Base *object : all) *sum = *sum * 3 + places(object);
            *sum += Late().seen + Early().seen;
        }
    };
    std::thread other(work, &sums[0]);
    work(&sums[1]), other.join();
    for (const char *name : {"./libyes.so", "./libnon.so", "./libyes.so"}) {
        void *library = dlopen(name, RTLD_NOW);
        Base *object = ((Base *(*)())dlsym(library, "make"))();
        sums[2] = sums[2] * 1000 + places(object) + places(object);
        delete object, dlclose(library);
    }
    std::printf("%lu %lu %lu\n", sums[0], sums[1], sums[2]);
}
#endif
