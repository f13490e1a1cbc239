// Uses the heap in every way that a program may, and checks each block. The argument is the seed.
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d\n", __LINE__), exit(1)))
enum { SLOTS = 500 };

// Threads swap blocks through these, and so free each other's.
static _Atomic(size_t *) slots[SLOTS];
static void *volatile kept;
static volatile size_t largest = SIZE_MAX;

static size_t *filled(size_t *block, size_t size, size_t alignment) {
    CHECK(block && (uintptr_t)block % alignment == 0 && malloc_usable_size(block) >= size);
    memset(block, size, size);
    return *block = size, block;
}

static void *churn(void *seed) {
    uint64_t state = (uintptr_t)seed;
    for (int round = 0; round < 30000; round++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        size_t size = round % 50 ? 8 + (state >> 40) % 90 : (8u << (state >> 50) % 17) + round / 50 % 3;
        size_t alignment = 16u << (state >> 20) % 9, *block;
        switch (state >> 61) {
        case 0: block = filled(malloc(24), 24, 16); break;
        case 1: block = calloc(size, 1), CHECK(!((char *)block)[size - 1]), filled(block, size, 16); break;
        case 2: block = realloc(filled(malloc(8), 8, 16), size), CHECK(*block == 8), filled(block, size, 16); break;
        case 3: CHECK(!posix_memalign((void **)&block, alignment, size)), filled(block, size, alignment); break;
        case 4: block = filled(aligned_alloc(alignment, alignment), alignment, alignment); break;
        default: block = filled(malloc(size), size, 16);
        }
        block = __c11_atomic_exchange(&slots[(state >> 30) % SLOTS], block, __ATOMIC_ACQ_REL);
        CHECK(!block || *block == 8 || ((unsigned char *)block)[*block - 1] == (unsigned char)*block);
        free(block);
    }
    return NULL;
}

static void cross_the_c_library(void) {
    char *text = NULL, *line = malloc(1);
    size_t size = 0, room = 1;
    FILE *out = open_memstream(&text, &size);
    fprintf(out, "%9999d\n", 1), fclose(out);
    FILE *in = fmemopen(text, size, "r");
    CHECK(getline(&line, &room, in) == 10000);
    fclose(in), free(line), free(text), free(kept = strdup("text")), free(realpath(".", NULL));
    CHECK(asprintf(&text, "%d", 7) == 1), free(reallocarray(text, 99, 99));
}

static void meet_the_limits(void) {
    errno = 0, CHECK(!(kept = malloc(largest)) && *(volatile int *)&errno == ENOMEM);
    CHECK(!(kept = calloc(largest / 2, 3)));
    CHECK(posix_memalign((void **)&kept, 24, 8) == EINVAL);
    CHECK(kept = malloc(0)), printf("%d\n", !(kept = realloc(kept, largest + 1))), free(kept);
    free(filled(memalign(1 << 22, 9), 9, 1 << 22)), free(filled(valloc(9), 9, 4096)), free(kept = NULL);
}

int main(int count, char **words) {
    pthread_t threads[3];
    uintptr_t seed = count > 1 ? atoi(words[1]) : 0;
    for (int n = 0; n < 3; n++) pthread_create(&threads[n], NULL, churn, (void *)(seed * 9 + n));
    // The child inherits the heap while the other threads are at work in it.
    for (int status, n = 0; n < 3; n++) {
        if (fork() == 0) churn(&status), cross_the_c_library(), _exit(0);
        CHECK(wait(&status) > 0 && status == 0);
    }
    for (int n = 0; n < 3; n++) pthread_join(threads[n], NULL);
    cross_the_c_library(), meet_the_limits();
}
