// Loops without calls. Each keeps `*progress` at the number of its iterations, in a mapped file.
#include "work.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/time.h>

#define TURN (x = x * 6364136223846793005ul + 1, ++*progress)
static volatile long *progress;
static volatile int stop;
static unsigned long x;

LOCAL void up(long n) { for (long i = 0; i < n; i++) TURN; }
LOCAL void down(long n) { for (unsigned i = n; i != 0; i--) TURN; }
LOCAL void constant(long n) { for (int i = 0; i < 2000000000; i++) TURN; }
LOCAL void uncounted(long n) { while (!stop) TURN; }
LOCAL void nest(long n) { for (long i = 0; i < n; i++) for (int j = 0; j < 1000; j++) TURN; }
LOCAL void walk(long n) { for (char *p = (char *)&x, *end = p + n; p != end; p += 3) TURN; }

int main(int argc, char **argv) {
  int file = open("progress", O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (ftruncate(file, 8)) return 1;
  progress = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {0, 50000}}, NULL);
  long n = atol(argv[2]);
  if (IS("up")) up(n);
  if (IS("down")) down(n);
  if (IS("constant")) constant(n);
  if (IS("uncounted")) uncounted(n);
  if (IS("nest")) nest(n);
  if (IS("walk")) walk(n);
}
