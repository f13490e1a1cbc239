// Invokes, clean-ups, templates and virtual calls.
extern "C" int printf(const char *, ...);

struct Shape {
  virtual int area(int) const = 0;
  virtual ~Shape() = default;
};
template <int N> struct Scaled : Shape {
  int area(int x) const override {
    if (x % (N + 7) == 0) throw x;
    return N * x;
  }
};
int alive;
struct Guard {
  Guard() { alive++; }
  ~Guard() { alive -= alive > 0; }
};

__attribute__((noinline)) int measure(const Shape &shape, int x) {
  Guard guard;
  try {
    return shape.area(x) + shape.area(x + 1);
  } catch (int thrown) {
    if (thrown % 2) throw 'c';
    return -1;
  }
}

int main() {
  Scaled<1> one;
  Scaled<2> two;
  int sum = 0;
  for (int i = 0; i < 2000; i++) try {
      sum += measure(i % 10 ? static_cast<Shape &>(one) : two, i);
    } catch (...) {
      sum++;
    }
  printf("%d %d\n", sum, alive);
}
