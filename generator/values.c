#include "values.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 32 };

void ks_push_json(lua_State *lua, json *value) {
  luaL_checkstack(lua, 2, "JSON");
  switch (json_object_get_type(value)) {
    case json_type_null:
      lua_pushnil(lua);
      break;
    case json_type_boolean:
      lua_pushboolean(lua, json_object_get_boolean(value));
      break;
    case json_type_int:
      lua_pushinteger(lua, json_object_get_int64(value));
      break;
    case json_type_double:
      lua_pushnumber(lua, json_object_get_double(value));
      break;
    case json_type_string:
      lua_pushlstring(lua, json_string(value), json_object_get_string_len(value));
      break;
    case json_type_array:
      lua_newtable(lua);
      for (int i = 0; i < json_count(value); i++) {
        ks_push_json(lua, json_item(value, i));
        lua_rawseti(lua, -2, i + 1);
      }
      break;
    case json_type_object:
      lua_newtable(lua);
      json_object_object_foreach (value, name, member) {
        ks_push_json(lua, member);
        lua_setfield(lua, -2, name);
      }
  }
}

static json *json_at_top(lua_State *lua, int depth);

static int by_name(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

// Members are sorted, because Lua's own order changes from run to run.
static json *table_at_top(lua_State *lua, int depth) {
  const char *names[256];
  int count = 0;
  for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1))
    if (lua_type(lua, -2) == LUA_TSTRING && count < 256) names[count++] = lua_tostring(lua, -2);
  qsort(names, count, sizeof *names, by_name);

  json *table = count ? json_object_new_object() : json_object_new_array();
  for (int i = 0; i < count; i++, lua_pop(lua, 1)) {
    lua_getfield(lua, -1, names[i]);
    json_object_object_add(table, names[i], json_at_top(lua, depth + 1));
  }
  for (int i = 1; !count && i <= (int)lua_rawlen(lua, -1); i++, lua_pop(lua, 1)) {
    lua_rawgeti(lua, -1, i);
    json_object_array_add(table, json_at_top(lua, depth + 1));
  }
  return table;
}

static json *json_at_top(lua_State *lua, int depth) {
  if (depth > DEEPEST || !lua_checkstack(lua, 3)) return NULL;
  switch (lua_type(lua, -1)) {
    case LUA_TBOOLEAN:
      return json_object_new_boolean(lua_toboolean(lua, -1));
    case LUA_TNUMBER:
      return lua_isinteger(lua, -1) ? json_object_new_int64(lua_tointeger(lua, -1))
                                    : json_object_new_double(lua_tonumber(lua, -1));
    case LUA_TSTRING:
      return json_object_new_string(lua_tostring(lua, -1));
    case LUA_TTABLE:
      return table_at_top(lua, depth);
    default:
      return NULL;
  }
}

json *ks_json_at_top(lua_State *lua) { return json_at_top(lua, 0); }
