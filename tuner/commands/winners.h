// What `tune` prints.
#pragma once

#include "runtime/json.h"

// One problem's result: the record's entries for the requested buckets, without their trials.
json *ks_winners(const json *item, const json *record, const json *requested, bool searched);
void ks_print_winners(json *results, const json *items, bool as_json);
void ks_print_workload(json *items, bool as_json);
// Lists what a model needs that is not built yet, each as a comment of a workload file.
void ks_print_unbuilt(const json *items);
