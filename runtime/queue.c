#include "queue.h"

#include <inttypes.h>

enum { COOPERATIVE = 2, CLUSTER = 4, PROGRAMMATIC_SERIALIZATION = 6, L2_PROMOTION_256 = 3 };

typedef struct {
  ks_queue calls;  // first, so that the rest can be found from it
  const ks_gpu *gpu;
  void *const *kernels;
  void *stream;
  bool may_overlap;
  ks_status status;
} queue;

static void start(ks_queue *calls, const ks_launch *launch, const void *const *arguments) {
  queue *q = (queue *)calls;
  if (q->status || !launch->grid[0]) return;
  cu_launch_attribute attributes[3];
  cu_launch_config config = {.shared = launch->shared, .stream = q->stream, .attributes = attributes};
  for (int axis = 0; axis < 3; axis++) {
    if (launch->grid[axis] > (axis ? UINT16_MAX : INT32_MAX))
      q->status =
          ks_fail(KS_BAD_ARGUMENT, "these sizes need %" PRId64 " blocks, too many for a grid", launch->grid[axis]);
    config.grid[axis] = launch->grid[axis] ? launch->grid[axis] : 1;
    config.block[axis] = launch->block[axis] ? launch->block[axis] : 1;
  }
  if (launch->cluster > 1)
    attributes[config.attribute_count++] = (cu_launch_attribute){CLUSTER, {launch->cluster, 1, 1}};
  if (launch->is_cooperative) attributes[config.attribute_count++] = (cu_launch_attribute){COOPERATIVE, {1}};
  if (launch->overlaps && q->may_overlap && q->gpu->overlaps_kernels)
    attributes[config.attribute_count++] = (cu_launch_attribute){PROGRAMMATIC_SERIALIZATION, {1}};
  q->may_overlap = true;
  if (!q->status) q->status = KS_CU(cuLaunchKernelEx, &config, q->kernels[launch->kernel], arguments, NULL);
}

static void encode(ks_queue *calls, ks_tensor_map *map, const ks_tiling *tiling) {
  static const int steps[KS_MAX_RANK] = {1, 1, 1, 1, 1};
  queue *q = (queue *)calls;
  if (q->status) return;
  // A view gives an axis of one element any stride, but the driver still checks it.
  int64_t strides[KS_MAX_RANK] = {tiling->element_size};
  for (int axis = 1; axis < tiling->rank; axis++)
    strides[axis] =
        tiling->size[axis] > 1 ? tiling->stride[axis] : (strides[axis - 1] * tiling->size[axis - 1] + 15) & -16;
  const int unsigned_type = __builtin_ctz(tiling->element_size);
  const int swizzle = tiling->swizzle ? __builtin_ctz(tiling->swizzle / 16) : 0;
  q->status = KS_CU(cuTensorMapEncodeTiled, map, unsigned_type, tiling->rank, tiling->data, tiling->size, strides + 1,
                    tiling->box, steps, 0, swizzle, L2_PROMOTION_256, 0);
}

ks_status ks_enqueue(const ks_gpu *gpu, const ks_schedule *schedule, void *const *kernels, const ks_call *call,
                     void *stream, bool may_overlap) {
  queue q = {{start, encode}, gpu, kernels, stream, may_overlap, KS_OK};
  schedule->launch(call, &q.calls);
  return q.status;
}
