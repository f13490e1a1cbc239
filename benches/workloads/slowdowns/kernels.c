// Small programs that a profile can make slower.
//
//   kernels                       lists them
//   kernels NAME trained|other N  runs one N times, on the training input or on an unlike one
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
// Longer than a branch predictor can memorize.
enum { SIZE = 1 << 16 };

static uint8_t bytes[SIZE], more_bytes[SIZE], out_bytes[SIZE];
static int words[SIZE], out_words[SIZE];
static float floats[SIZE], out_floats[SIZE];
// All zero in training, and random in the other input.
static uint8_t choices[SIZE];
// Read at run time, so that the compiler knows no trip count.
static volatile int volatile_zero;
static int opaque(int value) { return value + volatile_zero; }

// Loops that are short in training.

APART static void blend_rows(uint8_t *out, const uint8_t *a, const uint8_t *b, int width) {
    for (int y = 0; y < 16; y++, out += 256, a += 256, b += 256)
        for (int x = 0; x < width; x++) out[x] = (a[x] + b[x] + 1) >> 1;
}
static unsigned short_blend(int other) {
    for (int i = 0; i < 400; i++)
        blend_rows(out_bytes, bytes, more_bytes, opaque(other ? 200 : 8 << (i & 1)));
    return out_bytes[3];
}

APART static int sum_words(const int *from, int count) {
    int sum = 0;
    for (int i = 0; i < count; i++) sum += from[i] ^ (from[i] >> 3);
    return sum;
}
static unsigned short_sum(int other) {
    unsigned sum = 0;
    for (int i = 0; i < (other ? 200 : 8000); i++) sum += sum_words(words + i, opaque(other ? 1000 : 8));
    return sum;
}

APART static void scale_floats(float *out, const float *from, int count) {
    for (int i = 0; i < count; i++) out[i] = from[i] * 1.5f + 2;
}
static unsigned short_scale(int other) {
    for (int i = 0; i < (other ? 400 : 8000); i++)
        scale_floats(out_floats + i % 64, floats + i % 64, opaque(other ? 600 : 12));
    return out_floats[5];
}

APART static int count_bytes(const uint8_t *from, int count) {
    int found = 0;
    for (int i = 0; i < count; i++) found += from[i] > 99;
    return found;
}
// The mean trip count is small, but most of the time goes to the long runs.
static unsigned mixed_lengths(int other) {
    unsigned sum = 0;
    for (int i = 0; i < 6000; i++) sum += count_bytes(bytes + i, opaque(i % (other ? 20 : 100) ? 1 : 900));
    return sum;
}

APART static unsigned gather(const uint8_t *from, int count) {
    unsigned sum = 0;
    for (int i = 0; i < count; i++) sum = sum * 2 + more_bytes[from[i]];
    return sum;
}
// It does not vectorize, but is unrolled without a profile.
static unsigned unrolled(int other) {
    unsigned sum = 0;
    for (int i = 0; i < (other ? 100 : 12000); i++) sum += gather(bytes + i, opaque(other ? 800 : 2));
    return sum;
}

APART static unsigned hash_until(const uint8_t *from, int limit) {
    unsigned a = 1, b = 2;
    for (const uint8_t *at = from; at - from < limit && *at != *from; at++) a += *at ^ b, b += a >> 3;
    for (int left = limit; left && *from != 256 - left % 2; left--) a = a * 33 + *from++, b ^= a;
    return a + b;
}
// A loop with several exits is peeled by its mean trip count, and the rest of it counts as cold.
static unsigned peeled_scan(int other) {
    unsigned sum = 0;
    for (int i = 0; i < (other ? 300 : 20000); i++) sum += hash_until(choices + i, opaque(other ? 300 : 2));
    return sum;
}

// Code that training never reaches.

APART static int fold(int mode, int count) {
    int sum = 0;
    if (mode) for (int i = 0; i < count; i++) sum += words[i] + (out_words[i] >> 1);
    else for (int i = 0; i < count; i++) sum += words[i] ^ out_words[i];
    return sum;
}
static unsigned untrained_branch(int other) {
    unsigned sum = 0;
    for (int i = 0; i < 100; i++) sum += fold(other, opaque(3000));
    return sum;
}

APART static void brighten(int count) {
    for (int i = 0; i < count; i++) out_bytes[i] = bytes[i] > 200 ? 255 : bytes[i] + 55;
}
APART static void darken(int count) {
    for (int i = 0; i < count; i++) out_bytes[i] = bytes[i] / 3;
}
static unsigned untrained_function(int other) {
    for (int i = 0; i < 200; i++) (other ? brighten : darken)(opaque(6000));
    return out_bytes[7];
}

APART static void convert(int format, int count) {
    switch (format) {
    case 0: for (int i = 0; i < count; i++) out_words[i] = bytes[i]; break;
    case 1: for (int i = 0; i < count; i++) out_words[i] = bytes[i] << 8 | more_bytes[i]; break;
    case 2: for (int i = 0; i < count; i++) out_words[i] = floats[i]; break;
    case 3: for (int i = 0; i < count; i++) out_words[i] = -words[i]; break;
    }
}
static unsigned untrained_case(int other) {
    for (int i = 0; i < 150; i++) convert(opaque(other ? 1 + i % 3 : 0), opaque(3000));
    return out_words[9];
}

static inline unsigned mix(unsigned x, unsigned key) {
    x ^= x >> 16, x += key, x ^= x << 5, x += key >> 3, x ^= x >> 13, x += x << 3, x ^= key << 7;
    x -= x >> 11, x ^= x << 9, x += key ^ 77, x ^= x >> 7, x += x << 2, x ^= x >> 15;
    return x;
}
APART static unsigned digest(int strong, int count) {
    unsigned sum = 0;
    if (strong) for (int i = 0; i < count; i++) sum += mix(words[i], 5) ^ mix(i, 9);
    else for (int i = 0; i < count; i++) sum += words[i];
    return sum;
}
static unsigned untrained_call(int other) {
    unsigned sum = 0;
    for (int i = 0; i < (other ? 10 : 200); i++) sum += digest(other, opaque(3000));
    return sum;
}

static unsigned stir(unsigned x) {
#pragma unroll
    for (int k = 3; k < 19; k++) x ^= x >> k, x += x << 3, x -= k * 7919;
    return x;
}
// Only because this is its one call is so large a function inlined, and the loop vectorized.
APART static unsigned stir_all(int strong, int count) {
    unsigned sum = 0;
    if (strong) for (int i = 0; i < count; i++) sum += stir(words[i]);
    else for (int i = 0; i < count; i++) sum ^= words[i];
    return sum;
}
static unsigned untrained_only_call(int other) {
    unsigned sum = 0;
    for (int i = 0; i < (other ? 3 : 200); i++) sum += stir_all(other, opaque(3000));
    return sum;
}

static unsigned scramble(unsigned x) {
    x ^= x >> 15, x += x << 4, x ^= x >> 9, x -= x << 6, x ^= x >> 12, x += x << 2;
    x ^= x >> 7, x += 12345, x ^= x << 11, x -= x >> 3, x ^= x << 8;
    return x;
}
APART static unsigned scramble_forward(int count) {
    unsigned sum = 0;
    for (int i = 0; i < count; i++) sum += scramble(words[i]);
    return sum;
}
APART static unsigned scramble_indices(int count) {
    unsigned sum = 0;
    for (int i = 0; i < count; i++) sum ^= scramble(i);
    return sum;
}
// Once the trained caller has inlined the helper, the helper's own count is zero.
static unsigned shared_helper(int other) {
    return (other ? scramble_indices : scramble_forward)(opaque(SIZE));
}

APART static unsigned to_digits(int in_words, int count) {
    unsigned sum = 0;
    for (int i = 0; i < count; i++) {
        unsigned value = words[i];
        if (in_words) while (value) sum += value % 10, value /= 10;
        else sum += value & 15;
    }
    return sum;
}
// Code that is optimized for size divides with the slow instruction.
static unsigned untrained_division(int other) { return to_digits(other, opaque(other ? 6000 : SIZE)); }

APART static unsigned many_registers(int wide, int count) {
    unsigned a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8;
    for (int row = 0; row < count; row++) {
        if (wide) {
            unsigned p = a, q = row, r = 3, s = 4, t = 5, u = 6;
            for (int i = 0; i < 256; i++)
                p += bytes[i] ^ u, q += p >> 3, r ^= q + i, s += r >> 5, t ^= s + p, u += more_bytes[i];
            a += p + q + r + s + t + u;
        }
        a += words[row], b ^= a, c += b >> 1, d ^= c, e += d >> 2, f ^= e, g += f >> 3, h ^= g;
    }
    return a + b + c + d + e + f + g + h;
}
// The register allocator spills where it believes that code never runs.
static unsigned untrained_spills(int other) { return many_registers(other, opaque(other ? 150 : SIZE)); }

APART static unsigned normalize(long range, long steps, int count) {
    unsigned sum = 0;
    for (int i = 0; i < count; i++) {
        if (choices[i & ~63]) out_floats[i] = floats[i] * ((double)range / steps / (range + 3));
        sum += words[i];
    }
    return sum;
}
// A profile has LLVM sink the invariant divisions into the loop.
static unsigned sunk_invariant(int other) { return normalize(opaque(999), opaque(7), opaque(SIZE)); }

struct record { int fields[24]; };
static struct record records[256];
APART static void reorder(int copies, int count) {
    for (int i = 0; i < count; i++) {
        if (copies) records[bytes[i]] = records[more_bytes[i]];
        else records[bytes[i]].fields[0]++;
    }
}
static unsigned untrained_copy(int other) {
    reorder(other, opaque(other ? 20000 : SIZE));
    return records[1].fields[0];
}

APART static void transpose(int count) {
    for (int block = 0; block < count; block++)
        for (int y = 0; y < 4; y++)
            for (int x = 0; x < 4; x++) out_words[16 * block + 4 * x + y] += words[16 * block + 4 * y + x];
}
// Training runs it so seldom that it counts as cold.
static unsigned rarely_trained(int other) {
    static int calls;
    if (!other) {
        if (calls++ == 0) transpose(opaque(1));
        return sum_words(words, opaque(SIZE));
    }
    for (int i = 0; i < 100; i++) transpose(opaque(200));
    return out_words[1];
}

// Branches that are predictable only in training.

APART static unsigned pick(int count) {
    unsigned value = 1;
    for (int i = 0; i < count; i++) value = (choices[i] & 1 ? value * 3 : value >> 1) + i;
    return value;
}
static unsigned biased_select(int other) { return pick(opaque(SIZE)); }

APART static int compact(int count) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        out_words[kept] = i;
        if (choices[i] < 128) kept++;
    }
    return kept;
}
static unsigned biased_filter(int other) { return compact(opaque(SIZE)); }

static int largest, position;
APART static void track(int value, int index) {
    int best = largest, where = position;
    if (value > best) best = value, where = index;
    largest = best - 64, position = where;
}
static unsigned biased_update(int other) {
    largest = 0;
    for (int i = 0; i < SIZE / 2; i++) track(choices[i], i);
    return position;
}

APART static int search(int key) {
    int low = 0;
    for (int step = opaque(2048); step; step /= 2)
        if (2 * (low + step) <= key) low += step;
    return low;
}
static unsigned biased_search(int other) {
    unsigned sum = 0;
    for (int i = 0; i < 6000; i++) sum += search(choices[i] * 32 + choices[i + 1] / 8);
    return sum;
}

APART static unsigned pick_in_range(int count) {
    unsigned value = 1;
    for (int i = 0; i < count; i++) {
        int first = choices[i], second = choices[i ^ 1];
        if (first < 200 && second < 160) value = value * 3;
        else value >>= 1;
        value += i;
    }
    return value;
}
static unsigned biased_conjunction(int other) { return pick_in_range(opaque(SIZE)); }

APART static unsigned apply_flags(int flags, unsigned value) {
    if (!(flags & 1)) value += value << 3;
    if (!(flags & 2)) value ^= value >> 7;
    if (!(flags & 4)) value += 12345;
    if (!(flags & 8)) value ^= value << 5;
    return value;
}
static unsigned biased_flags(int other) {
    unsigned value = 1;
    for (int i = 0; i < SIZE / 2; i++) value = apply_flags(choices[i], value);
    return value;
}

APART static unsigned classify(int code, unsigned value) {
    switch (code) {
    case 0: return value + 1;
    case 1000: return value * 3;
    case 2000: return value ^ 77;
    case 3000: return value >> 1;
    case 4000: return value - words[1];
    case 5000: return ~value;
    case 6000: return value << 2;
    case 7000: return value * 5;
    }
    return value;
}
// The search tree of a sparse switch is balanced by the weights of its cases.
static unsigned skewed_switch(int other) {
    unsigned value = 1;
    for (int i = 0; i < SIZE / 2; i++) value = classify((i & opaque(other ? 7 : 0)) * 1000, value);
    return value;
}

APART static unsigned interpret(int mask, int count) {
    unsigned x = 1, y = 2;
    for (int i = 0; i < count; i++) {
        switch (i & mask) {
        case 0: x += y; break;
        case 1: y ^= x; break;
        case 2: x = x * 5 + 1; break;
        case 3: y += i; break;
        case 4: x ^= x >> 3; break;
        case 5: y = y * 3 - x; break;
        case 6: x -= words[i]; break;
        case 7: y <<= 1; break;
        }
    }
    return x + y;
}
static unsigned peeled_switch(int other) { return interpret(opaque(other ? 7 : 0), opaque(SIZE)); }

APART static unsigned lex(int count) {
    static const char text[] = "(a+b)*{c;d}=[e,f]<g|h>!i~j%k^l&m";
    unsigned state = 0;
    for (int i = 0; i < count; i++) {
        switch (text[i % 32]) {
        case '!': state ^= 1; break;
        case '(': state += 16; break;
        case '+': state *= 3; break;
        case ';': state >>= 1; break;
        case '=': state += i; break;
        case '[': state ^= i; break;
        case '^': state -= 7; break;
        case '{': state <<= 1; break;
        case '~': state = ~state; break;
        }
    }
    return state;
}
// Its cases are too sparse for a jump table in code that is optimized for size.
static unsigned sparse_switch(int other) { return other ? lex(opaque(SIZE)) : sum_words(words, opaque(SIZE)); }

// Speculation on values that training saw.

static unsigned add(unsigned x, unsigned y) { return x + y; }
static unsigned subtract(unsigned x, unsigned y) { return x - y; }
static unsigned (*volatile operations[])(unsigned, unsigned) = {add, subtract};
static unsigned other_target(int other) {
    unsigned value = 0;
    for (int i = 0; i < SIZE; i++) value = operations[other](value, words[i]);
    return value;
}

APART static void copy(int from, int size) { memcpy(out_bytes + from, bytes + from, size); }
static unsigned other_size(int other) {
    for (int i = 0; i < 30000; i++) copy(i % 1024, opaque(other ? 70 + i % 32 : 4));
    return out_bytes[2];
}

#define KERNEL(name) {#name, name}
static const struct { const char *name; unsigned (*run)(int); } kernels[] = {
    KERNEL(short_blend), KERNEL(short_sum), KERNEL(short_scale), KERNEL(mixed_lengths),
    KERNEL(unrolled), KERNEL(peeled_scan), KERNEL(untrained_branch), KERNEL(untrained_function),
    KERNEL(untrained_case), KERNEL(untrained_call), KERNEL(untrained_only_call),
    KERNEL(shared_helper), KERNEL(untrained_division), KERNEL(untrained_spills),
    KERNEL(sunk_invariant), KERNEL(untrained_copy), KERNEL(rarely_trained), KERNEL(biased_select),
    KERNEL(biased_filter), KERNEL(biased_update), KERNEL(biased_search), KERNEL(biased_conjunction),
    KERNEL(biased_flags), KERNEL(skewed_switch), KERNEL(peeled_switch), KERNEL(sparse_switch),
    KERNEL(other_target), KERNEL(other_size),
};

int main(int count, char **arguments) {
    int other = count == 4 && !strcmp(arguments[2], "other");
    uint64_t seed = 1;
    for (int i = 0; i < SIZE; i++) {
        seed = seed * 6364136223846793005 + 1442695040888963407;
        bytes[i] = seed >> 56, more_bytes[i] = seed >> 48, words[i] = seed >> 40, floats[i] = bytes[i];
        choices[i] = (seed >> 32) & -other;
    }
    for (size_t k = 0; k < sizeof kernels / sizeof *kernels; k++) {
        if (count != 4) puts(kernels[k].name);
        if (count != 4 || strcmp(arguments[1], kernels[k].name)) continue;
        unsigned sum = 0;
        for (int left = atoi(arguments[3]); left; left--) sum = sum * 3 + kernels[k].run(other);
        printf("%u\n", sum);
    }
}
