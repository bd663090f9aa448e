// The part of the CUDA driver's interface that the stand-in has, under the names that the real library exports.
// abi_check.c holds it against the toolkit's cuda.h, which the build does not need.
#ifndef TWIN_CUDA_API_H
#define TWIN_CUDA_API_H

#include <stddef.h>
#include <stdint.h>

#define CUDA_RESULTS(X)                           \
  X(CUDA_SUCCESS, 0)                              \
  X(CUDA_ERROR_INVALID_VALUE, 1)                  \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                  \
  X(CUDA_ERROR_NOT_INITIALIZED, 3)                \
  X(CUDA_ERROR_NO_DEVICE, 100)                    \
  X(CUDA_ERROR_INVALID_DEVICE, 101)               \
  X(CUDA_ERROR_INVALID_IMAGE, 200)                \
  X(CUDA_ERROR_INVALID_CONTEXT, 201)              \
  X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)            \
  X(CUDA_ERROR_INVALID_HANDLE, 400)               \
  X(CUDA_ERROR_ILLEGAL_STATE, 401)                \
  X(CUDA_ERROR_NOT_FOUND, 500)                    \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)              \
  X(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)      \
  X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)               \
  X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)          \
  X(CUDA_ERROR_MISALIGNED_ADDRESS, 716)           \
  X(CUDA_ERROR_LAUNCH_FAILED, 719)                \
  X(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, 720) \
  X(CUDA_ERROR_NOT_SUPPORTED, 801)                \
  X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)   \
  X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901)   \
  X(CUDA_ERROR_STREAM_CAPTURE_MERGE, 902)         \
  X(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, 903)     \
  X(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, 904)      \
  X(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, 905)     \
  X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)      \
  X(CUDA_ERROR_CAPTURED_EVENT, 907)               \
  X(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 908)  \
  X(CUDA_ERROR_INVALID_CLUSTER_SIZE, 912)

#define CUDA_CONSTANTS(X)                                         \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                 \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)           \
  X(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                            \
  X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                           \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                 \
  X(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)                    \
  X(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37)              \
  X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                        \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)       \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)             \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)             \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81) \
  X(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 82)     \
  X(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 95)                   \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)    \
  X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)              \
  X(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 120)                      \
  X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                          \
  X(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3)                       \
  X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                       \
  X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                             \
  X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                               \
  X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)                        \
  X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                         \
  X(CU_MEMORYTYPE_HOST, 0x01)                                     \
  X(CU_MEMORYTYPE_DEVICE, 0x02)                                   \
  X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                   \
  X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                       \
  X(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                        \
  X(CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                                \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)           \
  X(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 9)        \
  X(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14)      \
  X(CU_LAUNCH_ATTRIBUTE_IGNORE, 0)                                \
  X(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                           \
  X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                     \
  X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)     \
  X(CU_LAUNCH_ATTRIBUTE_PRIORITY, 8)                              \
  X(CU_STREAM_NON_BLOCKING, 0x1)                                  \
  X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                             \
  X(CU_STREAM_CAPTURE_STATUS_ACTIVE, 1)                           \
  X(CU_STREAM_CAPTURE_STATUS_INVALIDATED, 2)                      \
  X(CU_STREAM_CAPTURE_MODE_GLOBAL, 0)                             \
  X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)                       \
  X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                            \
  X(CU_EVENT_DISABLE_TIMING, 0x2)                                 \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                             \
  X(CU_TENSOR_MAP_SWIZZLE_128B, 3)                                \
  X(CU_TENSOR_MAP_L2_PROMOTION_L2_256B, 3)

struct launch_attribute {
  unsigned id;
  _Alignas(8) unsigned value[16];
};
struct launch_config {
  unsigned blocks[3], threads[3], dynamic_shared;
  struct stream *stream;
  struct launch_attribute *attributes;
  unsigned attribute_count;
};

struct location {
  unsigned type;
  int id;
};
struct pool_properties {
  unsigned type, handle_types;
  struct location location;
  void *reserved[9];
};
struct allocation_properties {
  unsigned type, handle_types;
  struct location location;
  void *reserved[2];
};
struct access {
  struct location location;
  unsigned flags;
};

#ifndef TWIN_ABI_CHECK
#define CUDA_ENUMERATOR(name, value) name = (value),
typedef enum { CUDA_RESULTS(CUDA_ENUMERATOR) } CUresult;
enum { CUDA_CONSTANTS(CUDA_ENUMERATOR) };
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct context *CUcontext;
typedef struct module *CUmodule;
typedef struct function *CUfunction;
typedef struct stream *CUstream;
typedef struct event *CUevent;
typedef struct graph *CUgraph;
typedef struct replay *CUgraphExec;
typedef struct pool *CUmemoryPool;
typedef struct pool_properties CUmemPoolProps;
typedef struct allocation_properties CUmemAllocationProp;
typedef struct access CUmemAccessDesc;
typedef struct uuid CUuuid;
typedef struct launch_config CUlaunchConfig;
typedef struct {
  _Alignas(64) uint64_t opaque[16];
} CUtensorMap;
#endif

CUresult cuInit(unsigned flags);
CUresult cuDriverGetVersion(int *version);
CUresult cuGetExportTable(const void **table, const CUuuid *name);
CUresult cuGetErrorName(CUresult error, const char **name);
CUresult cuGetErrorString(CUresult error, const char **text);
CUresult cuDeviceGetCount(int *count);
CUresult cuDeviceGet(CUdevice *device, int ordinal);
CUresult cuDeviceGetName(char *name, int size, CUdevice device);
CUresult cuDeviceGetAttribute(int *value, unsigned attribute, CUdevice device);
CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device);
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device);
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device);
CUresult cuCtxGetCurrent(CUcontext *context);
CUresult cuCtxSetCurrent(CUcontext context);
CUresult cuCtxPushCurrent_v2(CUcontext context);
CUresult cuCtxPopCurrent_v2(CUcontext *context);
CUresult cuCtxGetDevice(CUdevice *device);
CUresult cuCtxSynchronize(void);

CUresult cuMemGetInfo_v2(size_t *available, size_t *total);
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes);
CUresult cuMemFree_v2(CUdeviceptr address);
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream);
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream);
CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties);
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, unsigned attribute, void *value);
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream);
CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties, unsigned option);
CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr wanted,
                             unsigned long long flags);
CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes);
CUresult cuMemCreate(unsigned long long *handle, size_t bytes, const CUmemAllocationProp *properties,
                     unsigned long long flags);
CUresult cuMemRelease(unsigned long long handle);
CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, unsigned long long handle,
                  unsigned long long flags);
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes);
CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count);
CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags);
CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer, unsigned flags);
CUresult cuMemFreeHost(void *pointer);
CUresult cuPointerGetAttribute(void *value, unsigned attribute, CUdeviceptr address);
CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes);
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes);
CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes);
CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes);
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream);
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream);
CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream);
CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream);
CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count);
CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count);
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream);
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream);

CUresult cuStreamCreate(CUstream *stream, unsigned flags);
CUresult cuStreamDestroy_v2(CUstream stream);
CUresult cuStreamSynchronize(CUstream stream);
CUresult cuStreamQuery(CUstream stream);
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags);
CUresult cuEventCreate(CUevent *event, unsigned flags);
CUresult cuEventDestroy_v2(CUevent event);
CUresult cuEventRecord(CUevent event, CUstream stream);
CUresult cuEventSynchronize(CUevent event);
CUresult cuEventQuery(CUevent event);
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);
CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end);

CUresult cuStreamBeginCapture_v2(CUstream stream, unsigned mode);
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph);
CUresult cuStreamIsCapturing(CUstream stream, unsigned *status);
CUresult cuThreadExchangeStreamCaptureMode(unsigned *mode);
CUresult cuGraphInstantiateWithFlags(CUgraphExec *replay, CUgraph graph, unsigned long long flags);
CUresult cuGraphUpload(CUgraphExec replay, CUstream stream);
CUresult cuGraphLaunch(CUgraphExec replay, CUstream stream);
CUresult cuGraphExecDestroy(CUgraphExec replay);
CUresult cuGraphDestroy(CUgraph graph);

CUresult cuModuleLoadData(CUmodule *module, const void *image);
CUresult cuModuleUnload(CUmodule module);
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name);
CUresult cuFuncSetAttribute(CUfunction function, unsigned attribute, int value);
CUresult cuFuncGetAttribute(int *value, unsigned attribute, CUfunction function);
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads, size_t shared);
CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function, const CUlaunchConfig *config);
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra);
CUresult cuLaunchKernel(CUfunction function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned dynamic_shared,
                        CUstream stream, void **arguments, void **extra);
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, unsigned type, uint32_t rank, void *base, const uint64_t *sizes,
                                const uint64_t *strides, const uint32_t *box, const uint32_t *steps,
                                unsigned interleave, unsigned swizzle, unsigned promotion, unsigned fill);

#endif
