void work(__SIZE_TYPE__);
int lookup(__SIZE_TYPE__);

int main(void) {
  work(20000);
  int found = 0;
  for (int i = 0; i < 20000; i++) found += lookup(i);
  return found == 0;
}
