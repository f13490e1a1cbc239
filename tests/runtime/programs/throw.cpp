volatile int sink;
__attribute__((noinline)) void check(int i) { if (i == 999) throw i; }
extern "C" __attribute__((noinline)) void loop(int limit) {
  for (int i = 0; i < limit; i++) sink = i, check(i);
}
int main(int argc, char **) {
  try { loop(5000 * argc); } catch (int) {}
}
