#include "ceilings.h"

#include <dlfcn.h>
#include <math.h>
#include <string.h>

#include "runtime/kernel.h"
#include "stopwatch.h"

typedef double loop_function(const char *data, int64_t count);

typedef struct {
  ks_call call;  // first, so that a task can find the rest
  const ks_probe *probe;
  loop_function *loop;
  int64_t count, repeats;  // for each task
  double amount;
} measurement;

static const char *run_tasks(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  (void)phase, (void)local;
  measurement *m = (measurement *)call;
  for (int64_t task = begin; task < end; task++) {
    double amount = 0;
    for (int64_t i = 0; i < m->repeats; i++) amount += m->loop(m->probe->memory.data + task * m->count, m->count);
    if (!task) m->amount = amount * m->probe->device->team.threads;
  }
  return NULL;
}

static ks_status run_once(void *data, void *stream) {
  (void)stream;
  measurement *m = data;
  const ks_work work = {.phases = 1, .tasks = {m->probe->device->team.threads}};
  const ks_block scratch = ks_scratch_take(ks_team_memory(&m->probe->device->team, &work));
  if (scratch.data)
    ks_team_run(&m->probe->device->team, &(ks_schedule){.run = run_tasks}, &m->call, &work, scratch.data);
  ks_scratch_return(scratch);
  return KS_OK;
}

static double best_rate(const ks_probe *probe, const char *function, int64_t count, int64_t repeats, int tries) {
  measurement m = {.probe = probe, .count = count, .repeats = repeats};
  *(void **)&m.loop = dlsym(probe->handle, function);
  double best = 0;
  for (int i = 0; m.loop && i < tries; i++) {
    double seconds;
    if (!ks_time_calls(probe->device, run_once, &m, &seconds)) best = fmax(best, m.amount / seconds);
  }
  return best;
}

static double touch(const char *data, int64_t count) { return memset((char *)data, 1, count), 0; }

ks_status ks_probe_open(ks_probe *probe, ks_session *session) {
  if (probe->handle) return KS_OK;
  ks_workshop *workshop;
  AUTO_JSON *units = NULL;
  const void *symbol;
  KS_TRY(ks_session_workshop(session, &workshop));
  KS_TRY(ks_host_call(session->host, &units, "probe_units", "js", session->machine, session->context->target));
  KS_TRY(ks_link(workshop, units, NULL, &probe->library));
  probe->device = &session->context->device;
  const bool is_gpu = ks_is_gpu(probe->device);
  KS_TRY(ks_load_symbol(probe->library.text, is_gpu ? "ks_probe" : "ks_read_1", &probe->handle, &symbol));
  if (is_gpu) return ks_measure_gpu(probe->device, probe->handle, &probe->rates);
  probe->memory = ks_block_new(2 * ks_uncached_bytes(probe->device));
  if (!probe->memory.data) return KS_NO_MEMORY;
  run_once(
      &(measurement){
          .probe = probe, .loop = touch, .count = probe->memory.size / probe->device->team.threads, .repeats = 1},
      NULL);
  return KS_OK;
}

void ks_probe_close(ks_probe *probe) {
  if (probe->handle) dlclose(probe->handle);
  ks_block_free(probe->memory);
  *probe = (ks_probe){0};
}

double ks_probe_bandwidth(const ks_probe *probe, double working_set) {
  enum { LEAST = 32 << 10 };
  if (ks_is_gpu(probe->device))
    return working_set > (double)probe->device->cache_bytes ? probe->rates.bytes : probe->rates.cached_bytes;
  const double each = fmin(fmax(working_set / probe->device->team.threads, LEAST),
                           (double)probe->memory.size / probe->device->team.threads);
  const int64_t count = (int64_t)each / LEAST * LEAST;
  double best = 0;
  for (int streams = 1; streams <= 8; streams *= 2)
    best = fmax(best, best_rate(probe, ks_format("ks_read_%d", streams).text, count, 1 + (8 << 20) / (count + 1), 3));
  return best;
}

double ks_probe_peak(const ks_probe *probe, const char *unit) {
  const ks_gpu_rates *gpu = &probe->rates;  // it widens int4 to bf16
  if (ks_is_gpu(probe->device))
    return !strcmp(unit, "f32")    ? gpu->f32
           : !strcmp(unit, "int8") ? gpu->int8
           : !strcmp(unit, "fp8")  ? gpu->fp8
                                   : gpu->bf16;
  return best_rate(probe, ks_format("ks_peak_%s", unit).text, 100000, 1, 12);
}

json *ks_probe_all(const ks_probe *probe) {
  json *ceilings = json_object_new_object();
  json_set_integer(ceilings, "bytes", (int64_t)ks_probe_bandwidth(probe, INFINITY));
  for (const char *const *unit =
           (const char *[]){"f32", "bf16", "int8", "int4", ks_is_gpu(probe->device) ? "fp8" : NULL, NULL};
       *unit; unit++)
    json_set_integer(ceilings, *unit, (int64_t)ks_probe_peak(probe, *unit));
  return ceilings;
}

double ks_ceiling_seconds(const ks_probe *probe, const json *ceilings, const json *bucket) {
  const json *top = json_member(bucket, "top");
  const double bytes = json_number(top, "bytes"), weights = json_number(top, "weight_bytes");
  // Only weights are rotated; the rest is as cached as its size allows.
  const double reading =
      weights > 0 ? weights / json_number(ceilings, "bytes") : bytes / ks_probe_bandwidth(probe, bytes);
  return fmax(reading, json_number(top, "flops") / json_number(ceilings, json_text(bucket, "unit")));
}
