#include "timing.h"

#include <string.h>
#include <sys/param.h>

#include "tuner/stopwatch.h"

static ks_status make_copies(ks_weights *weights) {
  const int64_t size = (int64_t)weights->packed.size, count = ks_rotation_count(size);
  if (!size || weights->copies.data) return KS_OK;
  weights->copies = ks_block_new(size * count);
  if (!weights->copies.data) return KS_NO_MEMORY;
  for (int64_t i = 0; i < count; i++) memcpy(weights->copies.data + i * size, weights->packed.data, size);
  return KS_OK;
}

typedef struct {
  ks_call call;  // first, so that run_slice can find the rest
  const ks_schedule *schedule;
  const ks_team *team;
  ks_weights *weights;
  int64_t copies;
  ks_work work;
  char *memory;
  int64_t all_tasks, first_task;  // of the last phase
} timed_run;

static const char *run_slice(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  const timed_run *run = (const timed_run *)call;
  const int64_t skipped = phase == run->work.phases - 1 ? run->first_task : 0;
  return run->schedule->run(call, phase, begin + skipped, end + skipped, local);
}

static void run_once(void *data) {
  timed_run *run = data;
  const int64_t turn = run->weights->turn++, tasks = run->work.tasks[run->work.phases - 1];
  if (run->copies)
    run->call.packed = run->weights->copies.data + turn % run->copies * (int64_t)run->weights->packed.size;
  if (tasks) run->first_task = turn / MAX(run->copies, 1) % (run->all_tasks / tasks) * tasks;
  ks_team_run(run->team, &(ks_schedule){.run = run_slice}, &run->call, &run->work, run->memory);
}

ks_status ks_time_choice(const ks_stage *stage, ks_slot *slot, const ks_choice *choice, double share, double *seconds) {
  KS_TRY(make_copies(slot->weights));
  timed_run run = {.call = slot->call, .schedule = choice->schedule, .team = &stage->team, .weights = slot->weights};
  run.copies = slot->weights->copies.data ? ks_rotation_count((int64_t)slot->weights->packed.size) : 0;
  run.call.knob = choice->knob;
  run.work = choice->schedule->plan(&run.call);
  const ks_block scratch = ks_scratch_take(ks_whole_lines(run.work.scratch) + ks_team_memory(run.team, &run.work));
  if (!scratch.data) return KS_NO_MEMORY;
  run.call.scratch = scratch.data;
  run.memory = scratch.data + ks_whole_lines(run.work.scratch);

  int64_t *tasks = &run.work.tasks[run.work.phases - 1];
  const int64_t threads = stage->team.threads;
  const int64_t slice = threads * MAX(2, (int64_t)ceil(share * (double)*tasks / (double)threads));
  run.all_tasks = *tasks;
  if (2 * slice > run.all_tasks) {
    *seconds = ks_seconds_each(run_once, &run);
  } else {
    *tasks = 0;
    const double before = ks_seconds_each(run_once, &run);
    *tasks = slice;
    const double with_slice = ks_seconds_each(run_once, &run);
    // A stray slow `before` must not make the slice look free.
    *seconds = before + fmax(with_slice - before, with_slice / 2) * (double)run.all_tasks / (double)slice;
  }
  ks_scratch_return(scratch);
  return KS_OK;
}
