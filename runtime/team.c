#include "team.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "error.h"
#include "memory.h"

// Tasks are numbered on through all phases, so no counter is ever reset.
typedef struct {
  _Alignas(KS_LINE) _Atomic int64_t value;
} counter;

typedef struct {
  counter finished;
  const ks_schedule *schedule;
  const ks_call *call;
  const ks_work *work;
  int threads;
  counter *cursors;  // the next task of each thread's share
  char *locals;
  _Atomic(const char *) complaint;
} job;

// libgomp's threads do not survive a fork, and the child would wait for them for ever.
static void stop_openmp(void) { omp_pause_resource_all(omp_pause_soft); }
__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(stop_openmp, NULL, NULL); }

static int busy_threads(const ks_team *team, const ks_work *work) {
  int64_t most = 1;
  for (int phase = 0; phase < work->phases; phase++) most = MAX(most, work->tasks[phase]);
  if (work->most_threads) most = MIN(most, work->most_threads);
  return (int)MIN(most, team->threads);
}

int64_t ks_team_memory(const ks_team *team, const ks_work *work) {
  return busy_threads(team, work) * (KS_LINE + ks_whole_lines(work->local));
}

static void wait_for(const counter *finished, int64_t count) {
  for (int spins = 0; atomic_load_explicit(&finished->value, memory_order_acquire) < count; spins += spins < 2000) {
    if (spins == 2000) sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
}

static char *local_of(const job *job, int self) { return job->locals + self * ks_whole_lines(job->work->local); }

// Runs what is left of one thread's share of a phase, in ever smaller bites, and returns how many tasks that was.
static int64_t drain(job *job, int self, int owner, int phase, int64_t base) {
  const int64_t tasks = job->work->tasks[phase];
  const int64_t first = base + tasks * owner / job->threads, last = base + tasks * (owner + 1) / job->threads;
  _Atomic int64_t *cursor = &job->cursors[owner].value;
  int64_t ran = 0;
  for (int64_t seen = atomic_load(cursor); MAX(seen, first) < last;) {
    const int64_t begin = MAX(seen, first), end = begin + 1 + (last - begin) / 8;
    if (!atomic_compare_exchange_weak(cursor, &seen, end)) continue;
    const char *complaint = job->schedule->run(job->call, phase, begin - base, end - base, local_of(job, self));
    if (complaint) job->complaint = complaint;
    ran += end - begin;
    seen = end;
  }
  return ran;
}

// Waits for tasks, never for threads, so it is right however few of the team turn up.
static void serve(void *data, int self) {
  job *job = data;
  if (self >= job->threads) return;
  if (job->work->local) *local_of(job, self) = 0;
  int64_t base = 0;
  for (int phase = 0; phase < job->work->phases; phase++) {
    wait_for(&job->finished, base);
    if (job->complaint) return;
    const int64_t end = base + job->work->tasks[phase];
    for (int i = 0; i < job->threads && (!i || job->finished.value < end); i++) {
      const int64_t ran = drain(job, self, (self + i) % job->threads, phase, base);
      if (ran) job->finished.value += ran;
    }
    base = end;
  }
}

static const char *run_together(const ks_team *team, job *job, char *memory) {
  job->cursors = (counter *)memory;
  job->locals = (char *)(job->cursors + job->threads);
  for (int i = 0; i < job->threads; i++) atomic_init(&job->cursors[i].value, 0);
  if (team->parallel_for) {
    team->parallel_for(team->pool, job->threads, serve, job);
  } else {
    // Always the whole team: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel num_threads(team->threads)
    serve(job, omp_get_thread_num());
  }
  return job->complaint;
}

ks_status ks_team_run(const ks_team *team, const ks_schedule *schedule, const ks_call *call, const ks_work *work,
                      char *memory) {
  const int threads = busy_threads(team, work);
  const char *complaint = NULL;
  if (threads > 1)
    complaint =
        run_together(team, &(job){.schedule = schedule, .call = call, .work = work, .threads = threads}, memory);
  if (threads == 1 && work->local) *memory = 0;
  for (int phase = 0; threads == 1 && phase < work->phases && !complaint; phase++)
    if (work->tasks[phase]) complaint = schedule->run(call, phase, 0, work->tasks[phase], memory);
  return complaint ? ks_fail(KS_BAD_ARGUMENT, "%s", complaint) : KS_OK;
}
