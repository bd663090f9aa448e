// Shorthand over json-c. Readers take NULL and members of the wrong type, and give an empty value for them.
#pragma once

#include <json-c/json.h>
#include <stdbool.h>

typedef json_object json;

static inline void json_drop(json **value) { json_object_put(*value); }
#define AUTO_JSON __attribute__((cleanup(json_drop))) json

static inline json *json_member(const json *object, const char *name) { return json_object_object_get(object, name); }
static inline const char *json_string(json *value) { return value ? json_object_get_string(value) : ""; }
static inline const char *json_text(const json *object, const char *name) {
  return json_string(json_member(object, name));
}
static inline double json_number(const json *object, const char *name) {
  return json_object_get_double(json_member(object, name));
}
static inline int json_count(const json *array) {
  return json_object_is_type(array, json_type_array) ? (int)json_object_array_length(array) : 0;
}
static inline json *json_item(const json *array, int index) {
  return index < json_count(array) ? json_object_array_get_idx(array, index) : NULL;
}

static inline void json_set_text(json *object, const char *name, const char *text) {
  json_object_object_add(object, name, json_object_new_string(text));
}
static inline void json_set_integer(json *object, const char *name, int64_t number) {
  json_object_object_add(object, name, json_object_new_int64(number));
}
// Adds a value that stays its owner's too.
static inline void json_share(json *object, const char *name, json *value) {
  json_object_object_add(object, name, json_object_get(value));
}

// Skips nulls. It is two loops, so `break` only goes on to the next item.
#define JSON_EACH(item, array)                                                    \
  for (int item##_index = 0; item##_index < json_count(array); item##_index += 1) \
    for (json * (item) = json_item(array, item##_index); item; (item) = NULL)
