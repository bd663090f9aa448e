// JSON values to and from Lua's. null is nil, and an empty table is an array.
#pragma once

#include <lua.h>

#include "runtime/json.h"

void ks_push_json(lua_State *lua, json *value);
json *ks_json_at_top(lua_State *lua);
