// cuTensorMapEncodeTiled. What cuda.h forbids is an invalid value; what it allows but has no twin is not supported.
#include <string.h>

#include "driver.h"

_Static_assert(sizeof(struct tensor_map) <= sizeof(CUtensorMap), "a tensor map holds its description");

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, unsigned type, uint32_t rank, void *base, const uint64_t *sizes,
                                const uint64_t *strides, const uint32_t *box, const uint32_t *steps,
                                unsigned interleave, unsigned swizzle, unsigned promotion, unsigned fill) {
  static const unsigned element_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4};  // the types that are copied unchanged
  ENTER(NEED_CONTEXT);
  if (gpu.architecture < 90 || type >= sizeof element_bytes / sizeof *element_bytes || interleave || fill ||
      swizzle > CU_TENSOR_MAP_SWIZZLE_128B)
    return CUDA_ERROR_NOT_SUPPORTED;
  REQUIRE(map && (uintptr_t)map % 64 == 0 && base && (uintptr_t)base % 16 == 0);
  REQUIRE(rank && rank <= MAX_RANK && sizes && (strides || rank == 1) && box && steps);
  REQUIRE(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B);

  struct tensor_map made = {
      .base = base, .rank = rank, .swizzle_bytes = swizzle ? 16 << swizzle : 0, .magic = TENSOR_MAP_MAGIC};
  uint64_t box_bytes = element_bytes[type];
  for (unsigned axis = 0; axis < rank; axis++) {
    REQUIRE(sizes[axis] && sizes[axis] <= 1ULL << 32 && box[axis] && box[axis] <= 256);
    REQUIRE(steps[axis] && steps[axis] <= 8);
    REQUIRE(!axis || (strides[axis - 1] % 16 == 0 && strides[axis - 1] < 1ULL << 40));
    if (axis && steps[axis] != 1) return CUDA_ERROR_NOT_SUPPORTED;
    made.sizes[axis] = sizes[axis];
    made.strides[axis] = axis ? strides[axis - 1] : element_bytes[type];
    made.box[axis] = box[axis];
    box_bytes *= box[axis];
  }
  const unsigned row_bytes = box[0] * element_bytes[type];
  REQUIRE(row_bytes % 16 == 0 && (!swizzle || row_bytes <= made.swizzle_bytes));
  REQUIRE(box_bytes <= (uint64_t)gpu.shared_per_block);
  if (row_bytes < made.swizzle_bytes) return CUDA_ERROR_NOT_SUPPORTED;
  memcpy(memset(map, 0, sizeof *map), &made, sizeof made);
  return CUDA_SUCCESS;
}
