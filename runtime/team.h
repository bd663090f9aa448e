// Runs a schedule's phases on a team of threads.
#pragma once

#include "kernsmith.h"
#include "kernsmith_module.h"

typedef struct {
  int threads;
  ks_parallel_for *parallel_for;  // NULL for OpenMP
  void *pool;
} ks_team;

// The memory that ks_team_run needs besides the call's own scratch.
int64_t ks_team_memory(const ks_team *team, const ks_work *work);
ks_status ks_team_run(const ks_team *team, const ks_schedule *schedule, const ks_call *call, const ks_work *work,
                      char *memory);
