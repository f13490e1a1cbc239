// Each function's symbol depends on the ABI. Needs no library, so that it compiles for any target.
using size_t = __SIZE_TYPE__;
using int64_t = __INT64_TYPE__;
#define STEP __attribute__((noinline))
static volatile size_t sink;

namespace shapes {
struct Shape {
  virtual size_t area(size_t scale) const = 0;
};
struct Square : Shape {
  STEP explicit Square(int64_t side) : side(side) {
    if (side % 9 == 0) sink = 1;
  }
  STEP size_t area(size_t scale) const override {
    if (scale % 7 == 0) sink = 2;
    return side * side * scale;
  }
  STEP bool operator<(size_t limit) const {
    if (limit % 5 != 0) sink = 3;
    return side < limit;
  }
  size_t side;
};

// The overloads and the instances have one CFG, and opposite biases.
STEP void record(size_t x) {
  if (x % 100 < 97) sink = 4;
}
STEP void record(const size_t *x) {
  if (*x % 100 < 3) sink = 4;
}
template <class Number> STEP void classify(Number x) {
  if (x > 90) sink = 5;
}
} // namespace shapes

namespace {
STEP size_t measure(const shapes::Shape &shape, size_t scale) { return shape.area(scale); }
} // namespace

int main() {
  auto visit = [](size_t x) STEP {
    if (x % 11 == 0) sink = 6;
  };
  for (size_t i = 0; i < 20000; i++) {
    shapes::Square square(i);
    shapes::Shape *volatile shape = &square;
    sink = measure(*shape, i) + (square < i);
    shapes::record(i);
    shapes::record(&i);
    shapes::classify<int64_t>(i);
    shapes::classify<short>(i % 100);
    visit(i);
  }
}
