// flags: -std=c++20
#include <coroutine>
extern "C" int printf(const char *, ...);

struct Numbers {
  struct promise_type {
    int value;
    Numbers get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(int next) { return value = next, std::suspend_always{}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
};

__attribute__((noinline)) Numbers collatz(int n) {
  for (; n != 1; n = n % 2 ? 3 * n + 1 : n / 2)
    if (n % 3) co_yield n;
}

int main() {
  long sum = 0;
  for (int start = 2; start < 50; start++) {
    auto numbers = collatz(start).handle;
    for (int left = 20; left && (numbers.resume(), !numbers.done()); left--) sum += numbers.promise().value;
    numbers.destroy();
  }
  printf("%ld\n", sum);
}
