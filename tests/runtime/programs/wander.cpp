// What the fibers of `fibers.cpp` do. The macro BODY changes threads once.
extern "C" void hop();
void hop_and_throw();

static volatile int sink;
static void (*volatile pointer)() = hop;

#define OWN_FRAME __attribute__((noinline))
#define TEST if (sink < 0) sink = 0
#define LOOP for (int i = 0; i < 2000000; i++) TEST

OWN_FRAME static void local() { hop(); }
OWN_FRAME static void two_deep() { local(), sink = 0; }
OWN_FRAME inline void in_header() { hop(), sink = 0; }
OWN_FRAME static void throws() { hop_and_throw(), __builtin_unreachable(); }
OWN_FRAME static void catches() { try { throws(); } catch (int) {} }
OWN_FRAME static void recurses(int depth) { depth ? recurses(depth - 1) : hop(), sink = 0; }
OWN_FRAME static void jumps(void **to) { hop(), __builtin_longjmp(to, 1); }
OWN_FRAME static void loops() { LOOP; }
OWN_FRAME __attribute__((naked)) static void naked() { __asm__("jmp hop"); }

OWN_FRAME static void in_assembly() {
  __asm__ volatile("push %%rbx; mov %%rsp, %%rbx; and $-16, %%rsp; call hop; mov %%rbx, %%rsp; pop %%rbx"
                   ::: "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory");
}

char bytes[8];

void wander() {
  // This counts a size, so that the function's first check cannot sink past the move.
  __builtin_memset(bytes, 0, sink);
  BODY;
}
