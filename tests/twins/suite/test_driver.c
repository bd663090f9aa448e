// The stand-in driver's checks, memory, capture and threads.
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define FAILS(call, error) ck_assert_int_eq(call, CUDA_ERROR_##error)

static const char adder_source[] =
    "struct Step { char unused; int *counts; short by; };\n"
    "extern \"C\" __global__ void __launch_bounds__(64) add(Step step) { step.counts[threadIdx.x] += step.by; }\n";
struct step {
  char unused;
  int *counts;
  short by;
};

static CUfunction adder(const char *options) { return function_of(load(adder_source, options), "add"); }
static CUresult add(CUfunction function, int *counts, short by,
                    CUstream stream) {  // NOLINT(readability-non-const-parameter)
  return cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, stream, (void *[]){&(struct step){0, counts, by}}, NULL);
}
static int *zeros(void) {
  int *counts = device_memory(sizeof(int[64]));
  OK(cuMemsetD32_v2((uintptr_t)counts, 0, 64));
  return counts;
}
static int attribute(unsigned which) {
  int value = 0;
  OK(cuDeviceGetAttribute(&value, which, 0));
  return value;
}
static size_t available(void) {
  size_t bytes = 0;
  OK(cuMemGetInfo_v2(&bytes, NULL));
  return bytes;
}

START_TEST(the_environment_chooses_the_gpu) {
  FAILS(cuCtxSynchronize(), NOT_INITIALIZED);
  setenv("KS_TWIN_GPU", "none", 1);
  FAILS(cuInit(0), NO_DEVICE);
  open_gpu("sm_86,sms=7");
  ck_assert_int_eq(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR), 6);
  ck_assert_int_eq(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), 7);
  ck_assert_int_eq(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN), 101376);
  FAILS(cuFuncSetAttribute(adder("-arch=sm_80"), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 101377),
        INVALID_VALUE);
  CUmodule module = NULL;
  FAILS(cuModuleLoadData(&module, compile(adder_source, "-arch=sm_89").cubin), NO_BINARY_FOR_GPU);
}

START_TEST(calls_need_a_context_and_the_first_process) {
  open_gpu("sm_90");
  const CUdeviceptr memory = (uintptr_t)zeros();
  const pid_t child = fork();
  if (!child) _exit(cuInit(0));
  int status = 0;
  waitpid(child, &status, 0);
  FAILS(WEXITSTATUS(status), NOT_INITIALIZED);
  CUcontext context = NULL;
  OK(cuCtxPopCurrent_v2(&context));
  FAILS(cuMemsetD8_v2(memory, 0, 1), INVALID_CONTEXT);
  OK(cuDevicePrimaryCtxRelease_v2(0));
  open_gpu("sm_90");
  FAILS(cuMemsetD8_v2(memory, 0, 1), INVALID_VALUE);
}

START_TEST(memory_is_counted_and_bounded) {
  open_gpu("sm_90,memory=1");
  CUdeviceptr first = 0, second = 0;
  OK(cuMemAlloc_v2(&first, 600000));
  ck_assert_uint_eq(first % 256, 0);
  FAILS(cuMemAllocAsync(&second, 600000, NULL), OUT_OF_MEMORY);
  unsigned words[2] = {5, 0};
  FAILS(cuMemcpyHtoD_v2(first + 599997, words, 4), INVALID_VALUE);
  OK(cuMemcpyHtoD_v2(first, words, 4));
  OK(cuMemcpyDtoD_v2(first + 8, first, 8));
  OK(cuMemcpyDtoH_v2(words, first + 8, 8));
  ck_assert(words[0] == 5 && words[1] == ~0U);
  OK(cuMemFree_v2(first));
  FAILS(cuMemFree_v2(first), INVALID_VALUE);
  OK(cuMemAllocAsync(&second, 600000, NULL));
}

START_TEST(launches_are_checked) {
  open_gpu("sm_90");
  CUfunction function = adder("-arch=sm_90a");
  void *arguments[] = {&(struct step){0, zeros(), 1}};
  FAILS(cuLaunchKernel(function, 1, 1, 1, 65, 1, 1, 0, NULL, arguments, NULL), INVALID_VALUE);
  FAILS(cuLaunchKernel(function, 0, 1, 1, 64, 1, 1, 0, NULL, arguments, NULL), INVALID_VALUE);
  FAILS(cuLaunchKernel(function, 1, 65536, 1, 64, 1, 1, 0, NULL, arguments, NULL), INVALID_VALUE);
  FAILS(cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 49153, NULL, arguments, NULL), INVALID_VALUE);
  struct launch_attribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {3, 1, 1}};
  const CUlaunchConfig config = {{16, 1, 1}, {64, 1, 1}, 0, NULL, &cluster, 1};
  FAILS(cuLaunchKernelEx(&config, function, arguments, NULL), INVALID_CLUSTER_SIZE);
  cluster.value[0] = 16;
  FAILS(cuLaunchKernelEx(&config, function, arguments, NULL), INVALID_CLUSTER_SIZE);
  cluster.value[0] = 8;
  OK(cuLaunchKernelEx(&config, function, arguments, NULL));
  ck_assert_int_eq(((struct step *)*arguments)->counts[63], 16);
}

static CUresult encode(char *base, uint64_t columns, uint64_t stride, uint32_t box_columns, uint32_t box_rows) {
  CUtensorMap map;
  return cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, base, (uint64_t[]){columns, 4}, &stride,
                                (uint32_t[]){box_columns, box_rows}, (uint32_t[]){1, 1}, 0, CU_TENSOR_MAP_SWIZZLE_128B,
                                0, 0);
}

START_TEST(tensor_maps_are_checked) {
  open_gpu("sm_90");
  char *base = device_memory(1024);
  OK(encode(base, 200, 208, 128, 256));
  FAILS(encode(base + 8, 200, 208, 128, 256), INVALID_VALUE);
  FAILS(encode(base, 0, 208, 128, 256), INVALID_VALUE);
  FAILS(encode(base, 200, 200, 128, 256), INVALID_VALUE);
  FAILS(encode(base, 200, 208, 120, 256), INVALID_VALUE);
  FAILS(encode(base, 200, 208, 144, 256), INVALID_VALUE);
  FAILS(encode(base, 200, 208, 128, 257), INVALID_VALUE);
}

static CUstream capturing(unsigned mode) {
  CUstream stream = NULL;
  OK(cuStreamCreate(&stream, 0));
  OK(cuStreamBeginCapture_v2(stream, mode));
  return stream;
}

START_TEST(a_graph_replays_with_its_own_memory) {
  open_gpu("sm_90");
  CUfunction function = adder("-arch=sm_90a");
  int *counts = zeros();
  const size_t before = available();
  CUstream stream = capturing(CU_STREAM_CAPTURE_MODE_GLOBAL);
  CUdeviceptr scratch = 0;
  OK(cuMemAllocAsync(&scratch, 4, stream));
  OK(cuMemsetD32Async(scratch, 9, 1, stream));
  OK(add(function, counts, 3, stream));
  OK(cuMemcpyDtoDAsync_v2((uintptr_t)counts, scratch, 4, stream));
  OK(cuMemFreeAsync(scratch, stream));
  CUgraph graph = NULL;
  CUgraphExec replay = NULL;
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphInstantiateWithFlags(&replay, graph, 0));
  OK(cuGraphDestroy(graph));
  ck_assert_int_eq(counts[1], 0);

  CUevent events[2];
  for (int i = 0; i < 2; i++) {
    OK(cuEventCreate(&events[i], 0));
    OK(cuEventRecord(events[i], stream));
    OK(cuGraphLaunch(replay, stream));
  }
  float milliseconds = 0;
  OK(cuEventElapsedTime(&milliseconds, events[0], events[1]));
  ck_assert(counts[0] == 9 && counts[1] == 6 && milliseconds > 0);
  OK(cuGraphExecDestroy(replay));
  ck_assert_uint_eq(available(), before);
}

START_TEST(an_illegal_call_spoils_a_capture) {
  open_gpu("sm_90");
  CUdeviceptr memory = (uintptr_t)zeros();
  CUevent event = NULL;
  OK(cuEventCreate(&event, 0));
  CUstream stream = capturing(CU_STREAM_CAPTURE_MODE_GLOBAL);
  OK(cuEventRecord(event, stream));
  if (_i == 0) FAILS(cuMemAlloc_v2(&memory, 4), STREAM_CAPTURE_UNSUPPORTED);
  if (_i == 1) FAILS(cuMemFree_v2(memory), STREAM_CAPTURE_UNSUPPORTED);
  if (_i == 2) FAILS(cuStreamSynchronize(stream), STREAM_CAPTURE_UNSUPPORTED);
  if (_i == 3) FAILS(cuCtxSynchronize(), STREAM_CAPTURE_UNSUPPORTED);
  if (_i == 4) FAILS(cuMemsetD8_v2(memory, 0, 4), STREAM_CAPTURE_IMPLICIT);
  if (_i == 5) FAILS(cuEventQuery(event), CAPTURED_EVENT);
  FAILS(cuMemsetD8Async(memory, 0, 4, stream), STREAM_CAPTURE_INVALIDATED);
  CUgraph graph = NULL;
  FAILS(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_INVALIDATED);
  OK(cuMemsetD8Async(memory, 0, 4, stream));
}

START_TEST(a_relaxed_thread_may_allocate_and_a_fork_must_be_joined) {
  open_gpu("sm_90");
  CUstream side = NULL, stream = capturing(CU_STREAM_CAPTURE_MODE_GLOBAL);
  OK(cuThreadExchangeStreamCaptureMode(&(unsigned){CU_STREAM_CAPTURE_MODE_RELAXED}));
  const CUdeviceptr memory = (uintptr_t)device_memory(4);
  CUevent event = NULL;
  OK(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
  OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  OK(cuEventRecord(event, stream));
  OK(cuStreamWaitEvent(side, event, 0));
  OK(cuMemsetD8Async(memory, 0, 4, side));
  OK(cuEventRecord(event, side));
  if (_i) OK(cuStreamWaitEvent(stream, event, 0));
  CUgraph graph = NULL;
  ck_assert_int_eq(cuStreamEndCapture(stream, &graph), _i ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
}

static void *compile_and_add(void *counts) {
  CUcontext context = NULL;
  CUstream stream = NULL;
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  OK(cuCtxPushCurrent_v2(context));
  OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CUfunction function = adder("-arch=sm_90a");
  for (int i = 0; i < 200; i++) OK(add(function, counts, 1, stream));
  OK(cuStreamSynchronize(stream));
  return NULL;
}

START_TEST(threads_share_the_gpu) {
  open_gpu("sm_90");
  pthread_t threads[4];
  int *counts[COUNT(threads)];
  for (int i = 0; i < COUNT(threads); i++) OK(pthread_create(&threads[i], NULL, compile_and_add, counts[i] = zeros()));
  for (int i = 0; i < COUNT(threads); i++) {
    pthread_join(threads[i], NULL);
    ck_assert_int_eq(counts[i][63], 200);
  }
}

TCase *driver_tests(void) {
  TCase *tests = tcase_create("driver");
  tcase_add_test(tests, the_environment_chooses_the_gpu);
  tcase_add_test(tests, calls_need_a_context_and_the_first_process);
  tcase_add_test(tests, memory_is_counted_and_bounded);
  tcase_add_test(tests, launches_are_checked);
  tcase_add_test(tests, tensor_maps_are_checked);
  tcase_add_test(tests, a_graph_replays_with_its_own_memory);
  tcase_add_loop_test(tests, an_illegal_call_spoils_a_capture, 0, 6);
  tcase_add_loop_test(tests, a_relaxed_thread_may_allocate_and_a_fork_must_be_joined, 0, 2);
  tcase_add_test(tests, threads_share_the_gpu);
  return tests;
}
