// Walking the records of a cache.
#pragma once

#include "runtime/context.h"
#include "runtime/json.h"

// The paths of the records whose problem's folder and own name match two shell patterns, sorted within each cache
// folder.
json *ks_list_records(const ks_context *context, const char *id_pattern, const char *name_pattern);
// The record that this machine has tuned for the problem most like this one, or NULL.
json *ks_nearest_record(const ks_context *context, const json *record, const char *name);
