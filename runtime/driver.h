// The CUDA driver, found at run time. Its handles are `void *` here, and addresses on the device `char *`.
#pragma once

#include "context.h"
#include "error.h"

// From cuda.h, which the build does not need.
enum { CU_OUT_OF_MEMORY = 2, CU_NOT_INITIALIZED = 3, CU_CAPTURE_IMPLICIT = 906 };
enum { CU_PINNED = 1, CU_ON_DEVICE = 1, CU_CAPTURE_RELAXED = 2 };

typedef struct {
  int type, id;
} cu_location;

typedef struct {
  int type, handle_types;
  cu_location location;
  void *reserved[9];
} cu_pool_properties;

typedef struct {
  unsigned id;
  _Alignas(8) unsigned value[16];
} cu_launch_attribute;

typedef struct {
  unsigned grid[3], block[3], shared;
  void *stream;
  cu_launch_attribute *attributes;
  unsigned attribute_count;
} cu_launch_config;

#define KS_DRIVER_CALLS(X)                                                                                  \
  X(cuInit, unsigned)                                                                                       \
  X(cuDriverGetVersion, int *)                                                                              \
  X(cuGetErrorString, int, const char **)                                                                   \
  X(cuDeviceGetCount, int *)                                                                                \
  X(cuDeviceGet, int *, int)                                                                                \
  X(cuDeviceGetName, char *, int, int)                                                                      \
  X(cuDeviceGetAttribute, int *, int, int)                                                                  \
  X(cuDevicePrimaryCtxRetain, void **, int)                                                                 \
  X(cuCtxPushCurrent_v2, void *)                                                                            \
  X(cuCtxPopCurrent_v2, void **)                                                                            \
  X(cuThreadExchangeStreamCaptureMode, int *)                                                               \
  X(cuStreamIsCapturing, void *, int *)                                                                     \
  X(cuStreamSynchronize, void *)                                                                            \
  X(cuMemAlloc_v2, char **, size_t)                                                                         \
  X(cuMemFree_v2, char *)                                                                                   \
  X(cuMemPoolCreate, void **, const cu_pool_properties *)                                                   \
  X(cuMemPoolSetAttribute, void *, int, void *)                                                             \
  X(cuMemAllocFromPoolAsync, char **, size_t, void *, void *)                                               \
  X(cuMemFreeAsync, char *, void *)                                                                         \
  X(cuMemsetD8Async, char *, unsigned char, size_t, void *)                                                 \
  X(cuMemcpyAsync, void *, const void *, size_t, void *)                                                    \
  X(cuModuleLoadData, void **, const void *)                                                                \
  X(cuModuleUnload, void *)                                                                                 \
  X(cuModuleGetFunction, void **, void *, const char *)                                                     \
  X(cuFuncGetAttribute, int *, int, void *)                                                                 \
  X(cuFuncSetAttribute, void *, int, int)                                                                   \
  X(cuLaunchKernelEx, const cu_launch_config *, void *, const void *const *, void **)                       \
  X(cuTensorMapEncodeTiled, ks_tensor_map *, int, unsigned, const void *, const int64_t *, const int64_t *, \
    const int *, const int *, int, int, int, int)

// A list of calls makes a table's members, and the names that ks_find_symbols fills it from.
#define KS_SYMBOL_MEMBER(name, ...) int (*name)(__VA_ARGS__);  // NOLINT(bugprone-macro-parentheses)
#define KS_SYMBOL_NAME(name, ...) #name " "
ks_status ks_find_symbols(void *library, const char *names, void *table);

extern struct ks_driver {
  KS_DRIVER_CALLS(KS_SYMBOL_MEMBER)
  void *library;  // NULL until this process has used the driver
} ks_driver;

ks_status ks_driver_status(int result, const char *call);
#define KS_CALL_IN(table, name, ...) ks_driver_status((table).name(__VA_ARGS__), #name)
#define KS_CU(name, ...) KS_CALL_IN(ks_driver, name, __VA_ARGS__)

// Fills in the machine and the device, but creates nothing on the GPU.
ks_status ks_gpu_describe(int ordinal, ks_machine *machine, ks_device *device);

// What a process keeps of a GPU, from its first use on.
typedef struct {
  void *context;  // the primary one, which CUDA's runtime and so every framework uses too
  void *pool;     // for scratch
  int shared_bytes;
  bool overlaps_kernels;
} ks_gpu;

// A stay in a GPU's context, during which no call disturbs a capture. It leaves the thread as it found it.
typedef struct {
  const ks_gpu *gpu;
  int capture_mode;
} ks_visit;

ks_status ks_gpu_enter(const ks_device *device, ks_visit *visit);
void ks_gpu_leave(ks_visit *visit);
#define AUTO_VISIT __attribute__((cleanup(ks_gpu_leave))) ks_visit
#define KS_VISIT(device)  \
  AUTO_VISIT visit = {0}; \
  KS_TRY(ks_gpu_enter(device, &visit))
