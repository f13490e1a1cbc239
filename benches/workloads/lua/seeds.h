// Lua would take these from the clock and from addresses, and no two runs would be alike.
#define luai_makeseed(state) 0x2545f491u
#define l_randomizePivot() 0x9e3779b9u
