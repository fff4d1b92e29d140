// Runs the script named first.
#include <stdio.h>

#include "lauxlib.h"
#include "lualib.h"

int main(int count, char **paths) {
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  if (count < 2 || luaL_dofile(state, paths[1])) {
    fprintf(stderr, "%s\n", lua_tostring(state, -1));
    return 1;
  }
  lua_close(state);
}
