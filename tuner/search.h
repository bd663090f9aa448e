// The search for one bucket's fastest right variant.
#pragma once

#include "job.h"

typedef struct {
  const json *bucket;     // as the generator describes it
  const json *incumbent;  // the bucket's entry in the record, if it was tuned before
  const json *hints;      // variants that won nearby
  double ceiling_seconds;
  double deadline;
} ks_search_plan;

// Gives the bucket's entry for the record, with every trial. Fails if no variant is right.
ks_status ks_search(ks_job *job, const ks_search_plan *plan, json **entry);
