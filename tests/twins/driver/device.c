// The emulated GPU, its primary context, and the objects that live in that context.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

struct gpu gpu;
CUresult sticky_error;
struct object *objects[KINDS];

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static bool initialised;
static bool forked;
static struct context { int holders; } primary;
static _Thread_local int context_depth;

// ---- Entering

CUresult enter(enum need need) {
  if (!forked) pthread_mutex_lock(&lock);
  if (forked || !initialised) return CUDA_ERROR_NOT_INITIALIZED;
  if (need == NEED_INIT) return CUDA_SUCCESS;
  return context_depth && primary.holders ? sticky_error : CUDA_ERROR_INVALID_CONTEXT;
}

void leave(const CUresult *unused) {
  (void)unused;
  if (!forked) pthread_mutex_unlock(&lock);
}

// KS_TWIN_GPU is a model, then any of ",sms=N", ",shared=BYTES" and ",memory=MIB".
static bool describe_gpu(const char *text) {
  static const struct gpu models[] = {{75, 4, 64 * KIB, 1024, 0},  {80, 4, 163 * KIB, 2048, 0},
                                      {86, 4, 99 * KIB, 1536, 0},  {89, 4, 99 * KIB, 1536, 0},
                                      {90, 4, 227 * KIB, 2048, 0}, {120, 4, 99 * KIB, 1536, 0}};
  if (strncmp(text, "sm_", 3) != 0) return false;
  char *rest = NULL;
  const long architecture = strtol(text + 3, &rest, 10);
  gpu = (struct gpu){0};
  for (size_t i = 0; i < sizeof models / sizeof *models; i++)
    if (models[i].architecture == architecture) gpu = models[i];
  gpu.memory = (size_t)2048 * MIB;
  while (*rest) {
    if (!strncmp(rest, ",sms=", 5))
      gpu.sms = (int)strtol(rest + 5, &rest, 10);
    else if (!strncmp(rest, ",shared=", 8))
      gpu.shared_per_block = (int)strtol(rest + 8, &rest, 10);
    else if (!strncmp(rest, ",memory=", 8))
      gpu.memory = strtoul(rest + 8, &rest, 10) * MIB;
    else
      return false;
  }
  return gpu.architecture && gpu.sms > 0 && gpu.shared_per_block >= STATIC_SHARED_LIMIT &&
         gpu.shared_per_block <= 227 * KIB;
}

// The real driver is of no use in the child of a process that has initialised it.
static void disown(void) { forked = true; }

CUresult cuInit(unsigned flags) {
  __attribute__((cleanup(leave))) const CUresult state = enter(NEED_INIT);
  REQUIRE(!flags);
  if (forked || state == CUDA_SUCCESS) return state;
  const char *description = getenv("KS_TWIN_GPU");
  if (!description || !*description) description = "sm_90";
  if (!describe_gpu(description)) {
    if (strcmp(description, "none") != 0) (void)fprintf(stderr, "twin GPU: KS_TWIN_GPU=%s is no GPU\n", description);
    return CUDA_ERROR_NO_DEVICE;
  }
  initialised = true;
  pthread_atfork(NULL, NULL, disown);
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  REQUIRE(version);
  *version = 13000;
  return CUDA_SUCCESS;
}

// NVIDIA's NVRTC asks any driver that it finds for private tables, and crashes if the function is missing.
CUresult cuGetExportTable(const void **table, const CUuuid *name) {
  REQUIRE(table && name);
  *table = NULL;
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAMED(constant, value) {constant, #constant},
  static const struct {
    CUresult error;
    const char *name;
  } names[] = {CUDA_RESULTS(NAMED)};
  REQUIRE(name);
  *name = NULL;
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (names[i].error == error) *name = names[i].name;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  TRY(cuGetErrorName(error, text));
  if (error == CUDA_ERROR_OUT_OF_MEMORY) *text = "out of memory";
  if (error == CUDA_ERROR_NO_DEVICE) *text = "no CUDA-capable device is detected";
  return CUDA_SUCCESS;
}

// ---- The device

static CUresult check_device(CUdevice device, const void *result) {
  REQUIRE(result);
  return device ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  ENTER(NEED_INIT);
  REQUIRE(count);
  *count = 1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  ENTER(NEED_INIT);
  TRY(check_device(ordinal, device));
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  ENTER(NEED_INIT);
  TRY(check_device(device, size > 0 ? name : NULL));
  (void)snprintf(name, size, "Twin sm_%d", gpu.architecture);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
  ENTER(NEED_INIT);
  TRY(check_device(device, bytes));
  *bytes = gpu.memory;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, unsigned attribute, CUdevice device) {
  ENTER(NEED_INIT);
  TRY(check_device(device, value));
  const int known[][2] = {
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, MAX_THREADS},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, STATIC_SHARED_LIMIT},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, WARP},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1000000},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu.sms},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1000000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 64},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 64 * KIB},  // small, so that rotating weights past it is cheap
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, gpu.threads_per_sm},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu.architecture / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu.architecture % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, gpu.shared_per_block + RESERVED_SHARED},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, REGISTERS_PER_SM},
      {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, true},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, gpu.shared_per_block},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, true},
      {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, gpu.architecture >= 90},
  };
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (known[i][0] == (int)attribute) {
      *value = known[i][1];
      return CUDA_SUCCESS;
    }
  return CUDA_ERROR_INVALID_VALUE;
}

// ---- Objects

void *create(enum kind kind, size_t bytes, void (*finish)(void *object)) {
  struct object *object = allocate(bytes);
  *object = (struct object){objects[kind], finish};
  return objects[kind] = object;
}

static struct object **link_to(enum kind kind, const void *handle) {
  struct object **link = &objects[kind];
  while (*link && *link != handle) link = &(*link)->next;
  return link;
}

CUresult check_handle(enum kind kind, const void *handle) {
  return *link_to(kind, handle) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult destroy(enum kind kind, void *handle) {
  struct object **link = link_to(kind, handle), *object = *link;
  if (!object) return CUDA_ERROR_INVALID_HANDLE;
  *link = object->next;
  if (object->finish) object->finish(object);
  free(object);
  return CUDA_SUCCESS;
}

// ---- The context. There is only the primary one, so a thread's stack of contexts is just a depth.

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  ENTER(NEED_INIT);
  TRY(check_device(device, context));
  primary.holders++;
  *context = &primary;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  ENTER(NEED_INIT);
  TRY(check_device(device, &primary));
  if (!primary.holders) return CUDA_ERROR_INVALID_CONTEXT;
  if (--primary.holders) return CUDA_SUCCESS;
  for (enum kind kind = 0; kind < KINDS; kind++)
    while (objects[kind]) destroy(kind, objects[kind]);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  ENTER(NEED_INIT);
  REQUIRE(context);
  *context = context_depth ? &primary : NULL;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  ENTER(NEED_INIT);
  if (context != &primary) return CUDA_ERROR_INVALID_CONTEXT;
  context_depth++;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
  ENTER(NEED_INIT);
  if (!context_depth) return CUDA_ERROR_INVALID_CONTEXT;
  context_depth--;
  if (context) *context = &primary;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  ENTER(NEED_INIT);
  if (context_depth) context_depth--;
  return context ? cuCtxPushCurrent_v2(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
  ENTER(NEED_CONTEXT);
  return cuDeviceGet(device, 0);
}
