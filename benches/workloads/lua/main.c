// A Lua interpreter: `lua SCRIPT ARGUMENT...`. The package has only the library.
#include <stdio.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

int main(int argc, char **argv) {
  if (argc < 2) {
    fprintf(stderr, "usage: %s SCRIPT [ARGUMENT...]\n", argv[0]);
    return 2;
  }
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  int status = luaL_loadfile(lua, argv[1]);
  if (status == LUA_OK) {
    for (int i = 2; i < argc; i++)
      lua_pushstring(lua, argv[i]);
    status = lua_pcall(lua, argc - 2, 0, 0);
  }
  if (status != LUA_OK)
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
  lua_close(lua);
  return status != LUA_OK;
}
