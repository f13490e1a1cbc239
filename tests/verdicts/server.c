/* A server on a socket in the current folder, and its client. The server answers each connection
   with a score, after some work. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un address = {AF_UNIX, "socket"};

static void stop(int signal) {
  unlink(address.sun_path);
  _exit(0);
}

static int serve(const char *score, long work) {
  int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  usleep(30000);
  if (bind(listener, (void *)&address, sizeof address)) return perror("bind"), 1;
  signal(SIGTERM, stop);
  listen(listener, 8);
  for (int client; (client = accept(listener, 0, 0)) >= 0; close(client)) {
    for (volatile long left = work; left; left--) {}
    dprintf(client, "%s\n", score);
  }
  return 1;
}

static int ask(void) {
  int server = socket(AF_UNIX, SOCK_STREAM, 0);
  char answer[64] = "";
  if (connect(server, (void *)&address, sizeof address)) return perror("connect"), 1;
  return read(server, answer, sizeof answer - 1) <= 0 || printf("%s", answer) < 0;
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "ask")) return ask();
  if (!strcmp(argv[1], "daemon") && daemon(1, 1)) return 1;
  return serve(argv[2], argc > 3 ? atol(argv[3]) : 1000);
}
