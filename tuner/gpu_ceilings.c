#include "gpu_ceilings.h"

#include <dlfcn.h>
#include <math.h>

#include "apart.h"
#include "runtime/error.h"
#include "stopwatch.h"

// As templates/lib/probe.cu has them.
enum { SIZE_KERNEL, SIZE_ROUNDS, SIZE_BYTES };
enum { READ, PEAK_F32, PEAK_BF16, PEAK_INT8, PEAK_FP8 };

typedef struct {
  ks_device device;
  ks_step step;
  ks_call call;
  double (*amount)(const ks_call *call);
  ks_gpu_rates rates;
} probe;

static ks_status run_once(void *data, void *stream) {
  const probe *p = data;
  return p->device.calls->run(&p->device, &p->step, &p->call, NULL, stream);
}

// Takes more rounds until the launch is a small part of the time.
static ks_status measure(probe *p, int kernel, int64_t bytes, double *rate) {
  p->call.size[SIZE_KERNEL] = kernel;
  p->call.size[SIZE_BYTES] = bytes;
  double seconds = 0;
  for (int64_t rounds = 1; seconds < 4e-4 && rounds < 1 << 20; rounds *= 4) {
    p->call.size[SIZE_ROUNDS] = rounds;
    KS_TRY(ks_time_calls(&p->device, run_once, p, &seconds));
    *rate = fmax(*rate, p->amount(&p->call) / seconds);
  }
  return KS_OK;
}

static ks_status measure_all(void *data) {
  probe *p = data;
  ks_device *device = &p->device;
  ks_block memory = {0};
  ks_status status = device->calls->load(device, p->step.schedule);
  if (!status) status = device->calls->allocate(device, 2 * ks_uncached_bytes(device), &memory);
  p->call.view[0].data = memory.data;
  if (!status) status = measure(p, READ, memory.size, &p->rates.bytes);
  if (!status) status = measure(p, READ, device->cache_bytes / 4, &p->rates.cached_bytes);
  p->rates.cached_bytes = fmax(p->rates.cached_bytes, p->rates.bytes);
  double *const peaks[] = {[PEAK_F32] = &p->rates.f32, &p->rates.bf16, &p->rates.int8, &p->rates.fp8};
  for (int kernel = PEAK_F32; kernel <= PEAK_FP8 && !status; kernel++) status = measure(p, kernel, 0, peaks[kernel]);
  device->calls->release(device, memory);
  device->calls->unload(device);
  return status;
}

ks_status ks_measure_gpu(const ks_device *device, void *library, ks_gpu_rates *rates) {
  probe p = {.device = *device, .step.schedule = dlsym(library, "ks_probe"), .call.threads = device->team.threads};
  *(void **)&p.amount = dlsym(library, "ks_probe_amount");
  const ks_status status = ks_run_apart(measure_all, &p, sizeof p);
  *rates = p.rates;
  return status ? ks_fail(status, "cannot measure the GPU's ceilings: %s", ks_error()) : KS_OK;
}
