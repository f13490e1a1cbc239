volatile int sink;
void (*hook)(void);

int plain(int x) { return x + 1; }
void down(int n);
void up(int n) { if (n) down(n - 1); sink = n; }
void down(int n) { up(n); hook(); }
void scratch(int n) { volatile char buffer[n]; buffer[0] = 0; }
void top(int n) { up(plain(n)); scratch(n); }
