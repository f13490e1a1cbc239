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
    std::vector<thrd_t> threads(count);
    for (auto &thread : threads)
      if (thrd_create(&thread, [](void *) { return work(steps), -7; }, nullptr) != thrd_success) return 1;
    for (auto thread : threads) {
      int result;
      if (thrd_join(thread, &result) != thrd_success || result != -7) return 1;
    }
    return 0;
  }
  if (IS("timer")) {
    pthread_barrier_init(&barrier, nullptr, 2);
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD;
    event.sigev_notify_function = [](sigval) { work(steps), pthread_barrier_wait(&barrier); };
    timer_t timer;
    itimerspec soon = {{0, 0}, {0, 1}};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &soon, nullptr)) return 1;
    pthread_barrier_wait(&barrier);
    return 0;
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
