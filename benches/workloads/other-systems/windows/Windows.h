// Jsonnet spells the name as Microsoft does, and MinGW in lower case.
#include <windows.h>
