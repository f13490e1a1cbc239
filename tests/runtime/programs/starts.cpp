// Three threads work beside the first, which then kills the process. A macro says how they start.
#include "work.h"
#include <aio.h>
#include <atomic>
#include <fcntl.h>
#include <thread>
#include <threads.h>

static std::atomic<int> started, finished;

static void run() {
  for (started++; started < 4;) {}
  work(2000000);
  finished++;
}

static void start(int index) {
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD;
  event.sigev_notify_function = [](sigval) { run(); };
#if C11
  thrd_t thread;
  int result;
  thrd_create(&thread, [](void *) { return -7; }, nullptr);
  if (thrd_join(thread, &result) != thrd_success || result != -7) abort();
  thrd_create(&thread, [](void *) { return run(), 0; }, nullptr);
#elif STD
  std::thread(run).detach();
#elif TIMER
  timer_t timer;
  itimerspec soon = {{0, 0}, {0, 1}};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &soon, nullptr)) abort();
#elif AIO
  static aiocb requests[3];
  requests[index] = {.aio_fildes = open("/dev/null", O_RDONLY), .aio_sigevent = event};
  if (aio_read(&requests[index])) abort();
#elif CLONE
  static char stacks[4][65536];
  clone([](void *) { return run(), 0; }, stacks[index + 1], CLONE_VM | CLONE_SIGHAND | CLONE_THREAD, nullptr);
#endif
}

int main() {
  for (int index = 0; index < 3; index++) start(index);
  run();
  while (finished < 4) usleep(1000);
  raise(SIGKILL);
}
