#include "trial.h"

#include <stdio.h>
#include <string.h>

static const char *symbol_of(const ks_trial *trial) { return json_text(trial->variant, "symbol"); }

ks_status ks_trial_open(ks_trial *trial, ks_job *job, const json *bucket, const char *text, const char *compiler) {
  *trial = (ks_trial){.compiler = compiler};
  return ks_host_call(job->host, &trial->variant, "variant", "sss", json_text(bucket, "at"), text, compiler);
}

void ks_trial_close(ks_trial *trial) {
  json_object_put(trial->variant);
  json_object_put(trial->rejection);
}

bool ks_trial_is_built(const ks_trial *trial, const ks_job *job) {
  return json_member(job->libraries, symbol_of(trial));
}

ks_status ks_trials_build(ks_trial *const *trials, int count, ks_job *job, const json *bucket) {
  AUTO_JSON *units = json_object_new_array();
  for (int i = 0; i < count; i++) {
    json *unit = NULL;
    if (!ks_trial_is_built(trials[i], job))
      KS_TRY(ks_host_call(job->host, &unit, "variant_unit", "sss", json_text(bucket, "at"),
                          json_text(trials[i]->variant, "text"), trials[i]->compiler));
    if (unit) json_object_array_add(units, unit);
  }
  KS_TRY(ks_compile(&job->session->workshop, units));

  AUTO_JSON *compiled = json_object_new_array();
  JSON_EACH (unit, units) {
    json *error = json_member(unit, json_member(unit, "error") ? "error" : "flaw");
    if (!error) json_object_array_add(compiled, json_object_get(unit));
    for (int i = 0; error && i < count; i++)
      if (!strcmp(symbol_of(trials[i]), json_text(unit, "symbol"))) trials[i]->rejection = json_object_get(error);
  }
  if (!json_count(compiled)) return KS_OK;
  ks_text library;
  KS_TRY(ks_link(&job->session->workshop, compiled, NULL, &library));
  JSON_EACH (unit, compiled) json_set_text(job->libraries, json_text(unit, "symbol"), library.text);
  return KS_OK;
}

ks_candidate ks_trial_candidate(const ks_trial *trial, const ks_job *job) {
  ks_candidate candidate = {.library = ks_format("%s", json_text(job->libraries, symbol_of(trial)))};
  snprintf(candidate.symbol, sizeof candidate.symbol, "%s", symbol_of(trial));
  for (int i = 0; i < KS_MAX_KNOBS; i++)
    candidate.knob[i] = json_object_get_int64(json_item(json_member(trial->variant, "knobs"), i));
  return candidate;
}

ks_status ks_trial_settle(ks_trial *trial, ks_status status) {
  if (status != KS_REJECTED) return status;
  trial->rejection = json_object_new_string(ks_error());
  return KS_OK;
}

ks_status ks_trial_check(ks_trial *trial, ks_job *job, const json *bucket, bool at_top) {
  if (trial->rejection) return KS_OK;
  const ks_candidate candidate = ks_trial_candidate(trial, job);
  int accepted = 0;
  KS_TRY(ks_trial_settle(trial, ks_job_check(job, bucket, &candidate, at_top, &accepted)));
  trial->declined = !trial->rejection && !accepted;
  return KS_OK;
}
