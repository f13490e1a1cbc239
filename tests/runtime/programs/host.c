#include "work.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
  for (int load = 0; load < atoi(argv[1]); load++) {
    void *library = dlopen("./library.so", RTLD_NOW);
    if (!library) return puts(dlerror());
    void *(*run)(void *) = dlsym(library, "library_work");
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, run, (void *)atol(argv[2]));
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    work(100);
    if (argc > 3) raise(SIGKILL);
    dlclose(library);
  }
}
