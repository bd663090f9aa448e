#include "winners.h"

#include <stdio.h>

#include "tuner/display.h"
#include "tuner/store.h"

json *ks_winners(const json *item, const json *record, const json *requested, bool searched) {
  json *result = json_object_new_object(), *buckets = json_object_new_array();
  json_share(result, "name", json_member(item, "name"));
  json_share(result, "problem", json_member(item, "problem"));
  json_share(result, "machine", json_member(record, "machine"));
  json_share(result, "ceilings", json_member(record, "ceilings"));
  json_object_object_add(result, "searched", json_object_new_boolean(searched));
  JSON_EACH (at, requested) {
    json *entry = json_object_get(ks_record_entry(record, json_string(at)));
    if (!entry) continue;
    json_object_object_del(entry, "trials");
    json_object_array_add(buckets, entry);
  }
  json_object_object_add(result, "buckets", buckets);
  return result;
}

static void print_unbuilt(const json *item) {
  printf("# not built yet (%s): %s\n", json_text(item, "unbuilt"), ks_item_line(item).text);
}

void ks_print_unbuilt(const json *items) {
  JSON_EACH (item, items)
    if (json_member(item, "unbuilt")) print_unbuilt(item);
}

void ks_print_workload(json *items, bool as_json) {
  if (as_json) return ks_print_json(items);
  JSON_EACH (item, items)
    if (!json_member(item, "unbuilt")) puts(ks_item_line(item).text);
  ks_print_unbuilt(items);
}

void ks_print_winners(json *results, const json *items, bool as_json) {
  if (as_json) {
    JSON_EACH (item, items)
      if (json_member(item, "unbuilt")) json_object_array_add(results, json_object_get(item));
    return ks_print_json(results);
  }
  ks_print_unbuilt(items);
  AUTO_JSON *table = json_object_new_array();
  if (json_count(results)) KS_ROW(table, "bucket", "time", "gain", "of ceiling", "winner");
  JSON_EACH (result, results) {
    const json *machine = json_member(result, "machine");
    const bool searched = json_object_get_boolean(json_member(result, "searched"));
    KS_ROW(table, ks_format("%s  (%s%s)", ks_item_line(result).text, ks_setting_text(machine).text,
                            searched ? "" : ", from the cache")
                      .text);
    JSON_EACH (entry, json_member(result, "buckets")) {
      const double us = json_number(entry, "us");
      KS_ROW(table, *json_text(entry, "at") ? json_text(entry, "at") : "-", ks_duration(us).text,
             ks_format("%.2fx", json_number(entry, "default_us") / us).text,
             ks_format("%.0f%%", 100 * json_number(entry, "ceiling_us") / us).text,
             ks_format("%s (%s)", json_text(entry, "variant"), json_text(entry, "compiler")).text);
    }
  }
  ks_print_table(table, "lrrrl");
}
