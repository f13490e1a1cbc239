// sandbox FILTER PROGRAM...
#include "sandbox.h"
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "stock")) allow_only_stocks_calls();
  if (!strcmp(argv[1], "no-mappings")) refuse_shared_mappings();
  if (!strcmp(argv[1], "no-advice")) refuse_advice();
  return execv(argv[2], argv + 2);
}
