#include <stdlib.h>
#include <sys/param.h>

#include "commands.h"

// The entry at `index` of a list separated by commas, and how many it has. An empty list has one, which is empty.
static int pick(const char *list, int index, ks_text *picked) {
  int count = 0;
  *picked->text = '\0';
  for (ks_text entry; ks_next_entry(&list, ',', &entry); count++)
    if (count == index) *picked = entry;
  return MAX(count, 1);
}

int ks_setting_count(const ks_arguments *arguments) {
  ks_text unused;
  return pick(arguments->targets, 0, &unused) * pick(arguments->threads, 0, &unused);
}

ks_status ks_open_setting(const ks_arguments *arguments, int index, ks_session *session) {
  ks_text target, threads;
  const int counts = pick(arguments->threads, 0, &threads);
  pick(arguments->threads, index % counts, &threads);
  pick(arguments->targets, index / counts, &target);
  char *end;
  const long count = strtol(threads.text, &end, 10);
  if (*threads.text && (*end || count < 1 || count > KS_MOST_THREADS))
    return ks_fail(KS_BAD_PROBLEM, "--threads %s: a thread count is a whole number from 1 to %d", threads.text,
                   KS_MOST_THREADS);
  const ks_options options = {.cache = arguments->cache,
                              .device = arguments->device,
                              .threads = (int)count,
                              .target = arguments->targets ? target.text : NULL};
  if (arguments->gpu && !arguments->runs_nothing) return ks_fail(KS_BAD_PROBLEM, "--gpu needs --compile-only");
  return arguments->runs_nothing ? ks_session_imagine(session, &options, arguments->gpu)
                                 : ks_session_open(session, &options);
}

ks_status ks_open_only_setting(const ks_arguments *arguments, ks_session *session) {
  if (ks_setting_count(arguments) > 1)
    return ks_fail(KS_BAD_PROBLEM, "this command takes one target and one thread count");
  return ks_open_setting(arguments, 0, session);
}

ks_status ks_read_items(const ks_arguments *arguments, json **items) {
  for (int i = 1; i < ks_setting_count(arguments); i++) {  // a wrong setting is refused before any work is done
    AUTO_SESSION session = {0};
    KS_TRY(ks_open_setting(arguments, i, &session));
  }
  AUTO_SESSION session = {0};
  KS_TRY(ks_open_setting(arguments, 0, &session));
  return ks_read_workload(&session, arguments->words, &arguments->workload, items);
}
