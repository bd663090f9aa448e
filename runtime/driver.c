#include "driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { MOST_GPUS = 64, OLDEST_DRIVER = 12, OLDEST_GPU = 80, KEPT_SCRATCH = 256 << 20 };
enum { MULTIPROCESSORS = 16, L2_BYTES = 38, MAJOR = 75, MINOR = 76, SHARED_BYTES = 97, POOL_RELEASE_THRESHOLD = 4 };

struct ks_driver ks_driver;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

ks_status ks_find_symbols(void *library, const char *names, void *table) {
  void **next = table;
  for (ks_text name; ks_next_entry(&names, ' ', &name); next++)
    if (!(*next = dlsym(library, name.text))) return ks_fail(KS_FAILED, "it lacks %s", name.text);
  return KS_OK;
}

ks_status ks_driver_status(int result, const char *call) {
  if (!result) return KS_OK;
  if (result == CU_OUT_OF_MEMORY) return ks_fail(KS_NO_MEMORY, "the GPU is out of memory (in %s)", call);
  const char *text = NULL;
  ks_driver.cuGetErrorString(result, &text);
  return ks_fail(KS_FAILED, "CUDA error %d in %s: %s%s", result, call, text ? text : "unknown",
                 result == CU_NOT_INITIALIZED ? "; a process cannot use CUDA if its parent did before the fork" : "");
}

static ks_status load_driver(void) {
  if (ks_driver.library) return KS_OK;
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return ks_fail(KS_FAILED, "NVIDIA's driver was not found, so only the CPU can be used: %s", dlerror());
  if (ks_find_symbols(library, KS_DRIVER_CALLS(KS_SYMBOL_NAME), &ks_driver))
    return ks_fail(KS_FAILED, "NVIDIA's driver is too old: %s, and must support CUDA %d", ks_error(), OLDEST_DRIVER);
  ks_driver.library = library;
  return KS_OK;
}

static int attribute_of(int handle, int attribute) {
  int value = 0;
  ks_driver.cuDeviceGetAttribute(&value, attribute, handle);
  return value;
}

ks_status ks_gpu_describe(int ordinal, ks_machine *machine, ks_device *device) {
  pthread_mutex_lock(&lock);
  const ks_status loaded = load_driver();
  pthread_mutex_unlock(&lock);
  KS_TRY(loaded);
  int count = 0, handle = 0, version = 0;
  if (KS_CU(cuInit, 0)) return ks_fail(KS_FAILED, "no GPU can be used: %s", ks_error());
  KS_TRY(KS_CU(cuDeviceGetCount, &count));
  if (ordinal >= count || ordinal >= MOST_GPUS)
    return ks_fail(KS_BAD_PROBLEM, "there is no cuda:%d: the last GPU is cuda:%d", ordinal, count - 1);
  *machine = (ks_machine){.device = "cuda"};
  KS_TRY(KS_CU(cuDriverGetVersion, &version));
  KS_TRY(KS_CU(cuDeviceGet, &handle, ordinal));
  KS_TRY(KS_CU(cuDeviceGetName, machine->model, sizeof machine->model - 1, handle));
  const int architecture = 10 * attribute_of(handle, MAJOR) + attribute_of(handle, MINOR);
  if (architecture < OLDEST_GPU)
    return ks_fail(KS_FAILED, "the GPU %s is too old: it is sm_%d, and kernels need sm_%d (Ampere) or later",
                   machine->model, architecture, OLDEST_GPU);

  // A module holds the host's code too, and a cubin needs a driver of its compiler's major version.
  ks_text features = ks_format(" %s sm_%d shared_%d ", ks_has_feature(ks_cpu(), "x86_64") ? "x86_64" : "aarch64",
                               architecture, attribute_of(handle, SHARED_BYTES));
  for (int major = OLDEST_DRIVER; major <= version / 1000; major++) ks_append(&features, "cuda%d ", major);
  snprintf(machine->features, sizeof machine->features, "%.255s", features.text);
  *device = (ks_device){.calls = &ks_gpu_calls,
                        .place = {kDLCUDA, ordinal},
                        .team.threads = attribute_of(handle, MULTIPROCESSORS),
                        .cache_bytes = attribute_of(handle, L2_BYTES)};
  return KS_OK;
}

static ks_status open_gpu(int ordinal, ks_gpu *gpu) {
  int handle = 0;
  KS_TRY(load_driver());
  KS_TRY(KS_CU(cuInit, 0));
  KS_TRY(KS_CU(cuDeviceGet, &handle, ordinal));
  KS_TRY(KS_CU(cuDevicePrimaryCtxRetain, &gpu->context, handle));
  gpu->shared_bytes = attribute_of(handle, SHARED_BYTES);
  gpu->overlaps_kernels = attribute_of(handle, MAJOR) >= 9;

  // The default pool gives its memory back at every synchronisation, and its settings are the host's.
  // Where there are no pools, only the runs that need one fail.
  int mode = CU_CAPTURE_RELAXED;
  ks_driver.cuThreadExchangeStreamCaptureMode(&mode);
  const cu_pool_properties properties = {.type = CU_PINNED, .location = {CU_ON_DEVICE, ordinal}};
  if (!ks_driver.cuMemPoolCreate(&gpu->pool, &properties))
    ks_driver.cuMemPoolSetAttribute(gpu->pool, POOL_RELEASE_THRESHOLD, &(uint64_t){KEPT_SCRATCH});
  ks_driver.cuThreadExchangeStreamCaptureMode(&mode);
  return KS_OK;
}

ks_status ks_gpu_enter(const ks_device *device, ks_visit *visit) {
  static ks_gpu gpus[MOST_GPUS];
  static atomic_bool is_open[MOST_GPUS];
  const int ordinal = device->place.device_id;
  if (!is_open[ordinal]) {
    pthread_mutex_lock(&lock);
    const ks_status status = is_open[ordinal] ? KS_OK : open_gpu(ordinal, &gpus[ordinal]);
    is_open[ordinal] = !status;
    pthread_mutex_unlock(&lock);
    KS_TRY(status);
  }
  KS_TRY(KS_CU(cuCtxPushCurrent_v2, gpus[ordinal].context));
  *visit = (ks_visit){&gpus[ordinal], CU_CAPTURE_RELAXED};
  ks_driver.cuThreadExchangeStreamCaptureMode(&visit->capture_mode);
  return KS_OK;
}

void ks_gpu_leave(ks_visit *visit) {
  if (!visit->gpu) return;
  ks_driver.cuThreadExchangeStreamCaptureMode(&visit->capture_mode);
  ks_driver.cuCtxPopCurrent_v2(&(void *){NULL});
}
