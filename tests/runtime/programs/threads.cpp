#include "work.h"
#include <sys/mman.h>
#include <thread>
#include <vector>

static pthread_barrier_t barrier;
static long steps;
static bool stays;

static void *run(void *) {
  pthread_barrier_wait(&barrier);
  work(steps);
  pthread_barrier_wait(&barrier);
  while (stays) pause();
  pthread_exit(nullptr);
}

__attribute__((no_profile_instrument_function)) static void *idle(void *) { return pause(), nullptr; }

struct AtThreadEnd {
  ~AtThreadEnd() { work(1); }
};

int main(int, char **argv) {
  long count = atol(argv[2]);
  steps = atol(argv[3]);
  if (IS("churn")) {
    for (long started = 0; started < count; started += 4) {
      std::vector<std::thread> batch;
      for (int i = 0; i < 4; i++) batch.emplace_back([] { thread_local AtThreadEnd end; work(steps); });
      for (auto &thread : batch) thread.join();
    }
    return 0;
  }
  if (IS("idle")) {
    for (pthread_t thread; count--;) pthread_create(&thread, nullptr, idle, nullptr);
    return work(steps), usleep(100000);
  }
  if (IS("crowded")) {
    long limit;
    if (fscanf(fopen("/proc/sys/vm/max_map_count", "r"), "%ld", &limit) != 1) return 1;
    for (long i = 0; i < limit / 4 * 3; i++) mmap(nullptr, 1, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
  if (IS("fork")) {
    auto forking = [] {
      work(steps);
      pid_t child = fork();
      std::thread other([] { work(steps); });
      work(steps);
      other.join();
      child ? (void)waitpid(child, nullptr, 0) : _exit(0);
    };
    std::thread(forking).join();
    return 0;
  }
  stays = IS("stay") || IS("kill");
  pthread_barrier_init(&barrier, nullptr, count + 1);
  std::vector<pthread_t> threads(count);
  for (auto &thread : threads) pthread_create(&thread, nullptr, run, nullptr);
  pthread_barrier_wait(&barrier);
  work(steps);
  pthread_barrier_wait(&barrier);
  if (IS("kill")) raise(SIGKILL);
  if (!stays) for (auto thread : threads) pthread_join(thread, nullptr);
}
