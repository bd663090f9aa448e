#include "replay.h"

#include <math.h>

#include "runtime/driver.h"

enum { MOST_CALLS = 64 };
static const double ENOUGH_SECONDS = 1e-3;

#define GRAPH_CALLS(X)                                      \
  X(cuStreamCreate, void **, unsigned)                      \
  X(cuStreamBeginCapture_v2, void *, int)                   \
  X(cuStreamEndCapture, void *, void **)                    \
  X(cuGraphInstantiateWithFlags, void **, void *, uint64_t) \
  X(cuGraphUpload, void *, void *)                          \
  X(cuGraphLaunch, void *, void *)                          \
  X(cuGraphDestroy, void *)                                 \
  X(cuGraphExecDestroy, void *)                             \
  X(cuEventCreate, void **, unsigned)                       \
  X(cuEventRecord, void *, void *)                          \
  X(cuEventElapsedTime, float *, void *, void *)

static struct { GRAPH_CALLS(KS_SYMBOL_MEMBER) } graphs;
#define TRY_CU(...) KS_TRY(KS_CALL_IN(graphs, __VA_ARGS__))

// A process times on one GPU. The stream is a blocking one, so it comes after what the default stream holds.
static void *stream, *began, *ended;

static ks_status prepare(void) {
  if (ended) return KS_OK;
  KS_TRY(ks_find_symbols(ks_driver.library, GRAPH_CALLS(KS_SYMBOL_NAME), &graphs));
  TRY_CU(cuStreamCreate, &stream, 0);
  TRY_CU(cuEventCreate, &began, 0);
  TRY_CU(cuEventCreate, &ended, 0);
  return KS_OK;
}

static void destroy(void **replay) {
  if (*replay) graphs.cuGraphExecDestroy(*replay);
}

static ks_status capture(ks_timed_call *call, void *data, int count, void **replay) {
  TRY_CU(cuStreamBeginCapture_v2, stream, CU_CAPTURE_RELAXED);
  ks_status status = KS_OK;
  for (int i = 0; i < count && !status; i++) status = call(data, stream);
  void *graph = NULL;
  const int result = graphs.cuStreamEndCapture(stream, &graph);
  if (!status) status = ks_driver_status(result, "cuStreamEndCapture");
  if (!status) status = KS_CALL_IN(graphs, cuGraphInstantiateWithFlags, replay, graph, 0);
  if (graph) graphs.cuGraphDestroy(graph);
  return status ? status : KS_CALL_IN(graphs, cuGraphUpload, *replay, stream);
}

// Each graph runs once, or its weights would be in the cache. One in front keeps the GPU busy during the launch.
static ks_status time_graph(ks_timed_call *call, void *data, int leading, int count, double *seconds) {
  __attribute__((cleanup(destroy))) void *in_front = NULL;
  __attribute__((cleanup(destroy))) void *timed = NULL;
  if (leading) KS_TRY(capture(call, data, leading, &in_front));
  KS_TRY(capture(call, data, count, &timed));
  if (leading) TRY_CU(cuGraphLaunch, in_front, stream);
  TRY_CU(cuEventRecord, began, stream);
  TRY_CU(cuGraphLaunch, timed, stream);
  TRY_CU(cuEventRecord, ended, stream);
  KS_TRY(KS_CU(cuStreamSynchronize, stream));
  float milliseconds;
  TRY_CU(cuEventElapsedTime, &milliseconds, began, ended);
  *seconds = 1e-3 * milliseconds / count;
  return KS_OK;
}

ks_status ks_time_replay(const ks_device *device, ks_timed_call *call, void *data, double *seconds) {
  KS_VISIT(device);
  KS_TRY(prepare());
  KS_TRY(time_graph(call, data, 0, 1, seconds));
  if (*seconds >= ENOUGH_SECONDS) return KS_OK;
  const int count = (int)fmin(MOST_CALLS, ceil(ENOUGH_SECONDS / *seconds));
  return time_graph(call, data, 1 + count / 2, count, seconds);
}
