#include "work.h"
#include <thread>
#include <threads.h>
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
  if (IS("c11")) {
    thrd_t thread;
    thrd_create(&thread, [](void *) { return work(steps), 0; }, nullptr);
    return thrd_join(thread, nullptr);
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
  stays = !IS("join");
  pthread_barrier_init(&barrier, nullptr, count + 1);
  std::vector<pthread_t> threads(count);
  for (auto &thread : threads) pthread_create(&thread, nullptr, run, nullptr);
  pthread_barrier_wait(&barrier);
  work(steps);
  pthread_barrier_wait(&barrier);
  if (IS("kill")) raise(SIGKILL);
  if (!stays) for (auto thread : threads) pthread_join(thread, nullptr);
}
