// Has no counters. Three fibers begin on the first thread. Each goes on in a thread of its own when it
// calls `hop`, and the last one to finish kills the process.
#include <atomic>
#include <csignal>
#include <thread>
#include <ucontext.h>
#include <unistd.h>

void wander();

static struct Fiber { ucontext_t own, host; char stack[1 << 18]; } fibers[3], *starting;
static std::atomic<int> resumed, finished;

extern "C" void hop() {
  swapcontext(&starting->own, &starting->host);
  for (resumed++; resumed < 3;) {}
}

void hop_and_throw() { hop(), throw 0; }

int main() {
  for (Fiber &fiber : fibers) {
    getcontext(&fiber.own);
    fiber.own.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
    fiber.own.uc_link = &fiber.host;
    makecontext(&fiber.own, wander, 0);
    starting = &fiber;
    swapcontext(&fiber.host, &fiber.own);
  }
  for (Fiber &fiber : fibers)
    std::thread([&fiber] {
      swapcontext(&fiber.host, &fiber.own);
      if (++finished == 3) raise(SIGKILL);
      // A thread that had ended would leave its counters to another.
      pause();
    }).detach();
  pause();
}
