// What the C and C++ workloads share: their arguments, random numbers and a checksum.
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  int training; // Selects the seed and the mix of work.
  int unlike;   // Selects work of a kind that training does not have.
  unsigned size;
} Input;

static inline Input read_input(int argc, char **argv) {
  if (argc < 3 || atoi(argv[2]) < 1 ||
      (strcmp(argv[1], "train") && strcmp(argv[1], "eval") && strcmp(argv[1], "unlike"))) {
    fprintf(stderr, "usage: %s train|eval|unlike SIZE\n", argv[0]);
    exit(2);
  }
  Input input = {!strcmp(argv[1], "train"), !strcmp(argv[1], "unlike"), (unsigned)atoi(argv[2])};
  return input;
}

static inline unsigned random_below(uint64_t *state, unsigned limit) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return (unsigned)(((*state >> 32) * limit) >> 32);
}

// Small numbers are commoner, as popular words and customers are.
static inline unsigned random_skewed(uint64_t *state, unsigned limit) {
  return random_below(state, random_below(state, limit) + 1);
}

// Spells `number` in syllables, in at most 32 bytes with no terminator. Returns the length.
static inline size_t spell(unsigned number, char *out) {
  static const char consonants[] = "tnsrhldcmfpgwbvk", vowels[] = "eaoi";
  size_t length = 0;
  for (number += 70; number; number /= 61) {
    out[length++] = consonants[number % 16];
    out[length++] = vowels[number / 16 % 4];
  }
  return length;
}

static inline uint64_t mix(uint64_t checksum, uint64_t value) {
  return (checksum ^ checksum >> 29 ^ value) * 0x100000001b3u;
}

static inline void print_checksum(uint64_t checksum) {
  printf("checksum %016llx\n", (unsigned long long)checksum);
}

#endif
