// What a kernel must write for one sample, and whether it did.
#pragma once

#include "sample.h"
#include "templates/lib/oracle.h"

// A candidate that is wrong, as opposed to a failure that ends the run.
#define KS_REJECTED KS_MISS
// A sample that a selective candidate does not accept.
#define KS_DECLINED ((ks_status)(KS_FAILED + 1))

typedef void ks_reference(const ks_call *call, ks_oracle *oracle);

typedef struct {
  ks_oracle oracle;
  struct ks_expectation *expectations;
  size_t count, room;
  bool ran_out;
  int64_t covered[KS_MAX_VIEWS];  // elements that the reference worked out
  double most_slack[KS_MAX_VIEWS];
  char *agreed[KS_MAX_VIEWS];  // where it did not cover them all: what the first right variant wrote
} ks_answers;

ks_status ks_answers_open(ks_answers *answers, ks_reference *reference, const ks_call *call,
                          const ks_sample_kind *kind);
void ks_answers_close(ks_answers *answers);
// KS_REJECTED, with the first fault as the message, unless the sample now holds right outputs and nothing else changed.
ks_status ks_judge(ks_answers *answers, const ks_module *module, const ks_sample *sample);
