// kernsmith cache: upkeep.
#include "runtime/cache.h"

#include <stdio.h>
#include <string.h>

#include "commands.h"
#include "tuner/catalogue.h"
#include "tuner/display.h"

static json *describe_record(const ks_context *context, const char *path) {
  json *row = json_object_new_object(), *tuned = json_object_new_array();
  AUTO_JSON *record = NULL;
  ks_text module;
  const bool is_sound = !ks_record_read(path, &record) && !ks_cache_module(context, record, &module);
  json_set_text(row, "path", path);
  json_share(row, "problem", json_member(record, "problem"));
  json_share(row, "machine", json_member(record, "machine"));
  JSON_EACH (entry, json_member(record, "buckets"))
    if (json_member(entry, "us")) json_object_array_add(tuned, json_object_get(json_member(entry, "at")));
  json_object_object_add(row, "tuned", tuned);
  if (!is_sound) json_set_text(row, "fault", ks_error());
  return row;
}

static void print_records(const json *rows) {
  AUTO_JSON *table = json_object_new_array();
  KS_ROW(table, "problem", "target", "threads", "model", "tuned at");
  JSON_EACH (row, rows) {
    const json *machine = json_member(row, "machine");
    ks_text tuned = {""};
    JSON_EACH (at, json_member(row, "tuned"))
      ks_append(&tuned, "%s%s", *tuned.text ? ", " : "", *json_string(at) ? json_string(at) : "its sizes");
    if (machine)
      KS_ROW(table, json_text(row, "problem"), json_text(machine, "target"), json_text(machine, "threads"),
             json_text(machine, "model"), *tuned.text ? tuned.text : "not tuned");
    if (json_member(row, "fault")) KS_ROW(table, ks_format("    ! %s", json_text(row, "fault")).text);
  }
  ks_print_table(table, "llrll");
}

ks_status ks_command_cache(const ks_arguments *arguments) {
  const char *action = *arguments->words;
  if (!action || (arguments->words[1] && !strcmp(action, "list")))
    return ks_fail(KS_BAD_PROBLEM, "usage: kernsmith cache list");
  if (strcmp(action, "list") != 0) return ks_fail_unknown("cache action", action, (const char *[]){"list"}, 1);
  AUTO_SESSION session = {0};
  KS_TRY(ks_open_only_setting(arguments, &session));
  AUTO_JSON *paths = ks_list_records(session.context, "*", "*.json");
  AUTO_JSON *rows = json_object_new_array();
  JSON_EACH (path, paths) json_object_array_add(rows, describe_record(session.context, json_string(path)));
  if (arguments->json)
    ks_print_json(rows);
  else if (json_count(rows))
    print_records(rows);
  else
    fprintf(stderr, "the cache %s is empty\n", session.context->cache.text);
  return KS_OK;
}
