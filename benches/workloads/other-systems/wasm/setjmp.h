// Debian's wasi-libc has no setjmp. With `-mllvm -wasm-enable-sjlj`, LLVM turns both calls into
// WebAssembly's exceptions, with the help of the functions in `setjmp.c`.
typedef struct {
  void *invocation;
  unsigned label;
  // What a jump throws. LLVM expects these two, in this order.
  struct {
    void *buffer;
    int value;
  } thrown;
} jmp_buf[1];

int setjmp(jmp_buf) __attribute__((returns_twice));
void longjmp(jmp_buf, int) __attribute__((noreturn));
