// Compresses and restores files of several kinds: `zstd train|eval|unlike FILES [THREADS]`.
// Threads share the files out, so the work and the checksum do not depend on their number.
#include <pthread.h>

#include "workload.h"
#include "zstd.h"

enum { FILE_BYTES = 192 * 1024, LONGEST_ENTRY = 512, MOST_THREADS = 256 };

typedef struct {
  Input input;
  unsigned first, step;
  uint64_t checksum;
  pthread_t thread;
} Worker;

typedef size_t WriteEntry(uint64_t *state, unsigned index, char *out);

static size_t write_sentence(uint64_t *state, unsigned index, char *out) {
  size_t length = 0;
  for (unsigned words = 4 + random_below(state, 10); words; words--) {
    length += spell(random_skewed(state, 1 + random_skewed(state, 6000)), out + length);
    out[length++] = words > 1 ? ' ' : index % 5 ? '.' : '\n';
  }
  return length;
}

static size_t write_log_line(uint64_t *state, unsigned index, char *out) {
  static const char *const events[] = {"GET /catalog/item", "GET /static/style.css",
                                       "POST /cart/add", "GET /search?query", "DELETE /session"};
  const char *event = events[random_skewed(state, 5)];
  unsigned item = random_skewed(state, 3000);
  return (size_t)sprintf(out, "{\"time\":%u,\"request\":\"%s/%u\",\"status\":%s}\n",
                         1700000000 + index * 3, event, item, item % 17 ? "200" : "404");
}

static size_t write_table_row(uint64_t *state, unsigned index, char *out) {
  uint32_t row[6] = {index, index / 64};
  row[2] = random_skewed(state, 40);
  row[4] = random_below(state, 1 << 14);
  memcpy(out, row, sizeof row);
  return sizeof row;
}

static size_t checked(size_t result) {
  if (ZSTD_isError(result)) {
    fprintf(stderr, "zstd: %s\n", ZSTD_getErrorName(result));
    exit(1);
  }
  return result;
}

static size_t compress_stream(const char *file, size_t size, int level, ZSTD_outBuffer out) {
  ZSTD_CCtx *context = ZSTD_createCCtx();
  checked(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level));
  checked(ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1));
  checked(ZSTD_CCtx_setPledgedSrcSize(context, size));
  for (ZSTD_inBuffer in = {file, 0, 0}; in.pos < size;) {
    in.size = in.pos + 50000 < size ? in.pos + 50000 : size;
    checked(ZSTD_compressStream2(context, &out, &in, in.size < size ? ZSTD_e_continue : ZSTD_e_end));
  }
  ZSTD_freeCCtx(context);
  return out.pos;
}

static uint64_t process_file(Input input, unsigned number) {
  static WriteEntry *const kinds[2][3] = {{write_log_line, write_sentence, write_table_row},
                                          {write_sentence, write_table_row, write_log_line}};
  static const int levels[3][5] = {{1, 3, 4, 6, 9}, {1, 2, 3, 5, 8}, {-20, -5, -1, 11, 13}};
  uint64_t state = mix(number, input.training + 1), checksum = 0;
  size_t capacity = ZSTD_compressBound(FILE_BYTES + LONGEST_ENTRY), size = 0;
  char *file = malloc(capacity), *packed = malloc(capacity), *restored = malloc(capacity);
  for (unsigned index = 0; size < FILE_BYTES; index++)
    size += kinds[input.training][number % 3](&state, index, file + size);

  for (int i = 0; i < 5; i++) {
    ZSTD_outBuffer out = {packed, capacity, 0};
    size_t packed_size = compress_stream(file, size, levels[input.unlike ? 2 : input.training][i], out);
    if (checked(ZSTD_decompress(restored, capacity, packed, packed_size)) != size ||
        memcmp(file, restored, size)) {
      fprintf(stderr, "zstd: file %u was not restored\n", number);
      exit(1);
    }
    checksum = mix(checksum, packed_size);
  }
  // The slow search for the best parse, on a sample.
  checksum = mix(checksum, checked(ZSTD_compress(packed, capacity, file, size / 24, 15)));
  free(file);
  free(packed);
  free(restored);
  return checksum;
}

static void *work(void *argument) {
  Worker *worker = argument;
  for (unsigned number = worker->first; number < worker->input.size; number += worker->step)
    worker->checksum += process_file(worker->input, number);
  return NULL;
}

int main(int argc, char **argv) {
  Input input = read_input(argc, argv);
  int threads = argc > 3 ? atoi(argv[3]) : 1;
  if (threads < 1 || threads > MOST_THREADS) {
    fprintf(stderr, "zstd: THREADS must be 1 to %d\n", MOST_THREADS);
    return 2;
  }
  static Worker workers[MOST_THREADS];
  for (int i = 0; i < threads; i++) {
    workers[i] = (Worker){.input = input, .first = i, .step = threads};
    if (i > 0 && pthread_create(&workers[i].thread, NULL, work, &workers[i])) {
      fprintf(stderr, "zstd: cannot start a thread\n");
      return 1;
    }
  }
  work(&workers[0]);
  for (int i = 1; i < threads; i++) {
    pthread_join(workers[i].thread, NULL);
    workers[0].checksum += workers[i].checksum;
  }
  print_checksum(workers[0].checksum);
  return 0;
}
