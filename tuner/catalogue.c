#include "catalogue.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "generator/matches.h"
#include "runtime/problem.h"
#include "runtime/record.h"

json *ks_list_records(const ks_context *context, const char *id_pattern, const char *name_pattern) {
  json *paths = json_object_new_array();
  ks_text folder;
  ks_record_name name;
  for (const char *rest = context->cache.text; ks_next_entry(&rest, ':', &folder);) {
    AUTO_JSON *matches = ks_matches(folder.text, ks_format("%s/%s", id_pattern, name_pattern).text);
    JSON_EACH (match, matches)
      if (ks_record_name_parse(strrchr(json_string(match), '/') + 1, &name))
        json_object_array_add(paths, json_object_new_string(ks_format("%s/%s", folder.text, json_string(match)).text));
  }
  return paths;
}

// A key that differs counts 1, and two numbers a little for each doubling between them.
static double one_way_distance(const ks_problem *from, const ks_problem *to) {
  double distance = 0;
  for (const ks_key *key = from->keys; key < from->keys + from->count; key++) {
    const ks_key *other = ks_problem_key(to, key->name);
    const double ratio = other ? strtod(key->value, NULL) / strtod(other->value, NULL) : 0;
    distance += isnormal(ratio) && ratio > 0 ? fabs(log2(ratio)) / 16 : !other || strcmp(key->value, other->value) != 0;
  }
  return distance;
}

json *ks_nearest_record(const ks_context *context, const json *record, const char *name) {
  enum { MOST_READ = 256 };
  ks_problem wanted, other;
  if (ks_problem_split(json_text(record, "problem"), &wanted)) return NULL;
  AUTO_JSON *paths = ks_list_records(context, ks_format("%s-*", wanted.op).text, name);
  json *nearest = NULL;
  double least = INFINITY;
  for (int i = 0; i < json_count(paths) && i < MOST_READ; i++) {
    AUTO_JSON *found = NULL;
    if (ks_record_read(json_string(json_item(paths, i)), &found) || !ks_record_is_tuned(found)) continue;
    if (ks_problem_split(json_text(found, "problem"), &other)) continue;
    const double distance = one_way_distance(&wanted, &other) + one_way_distance(&other, &wanted);
    if (distance == 0 || distance >= least) continue;
    json_object_put(nearest);
    nearest = json_object_get(found);
    least = distance;
  }
  return nearest;
}
