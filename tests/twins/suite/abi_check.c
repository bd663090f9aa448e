// Compiles only if the stand-ins' declarations agree with the toolkit's: a prototype that differs is a conflict.
#include <cuda.h>
#include <nvrtc.h>

#define TWIN_ABI_CHECK
#undef cuEventElapsedTime  // both of its versions are exported
#include "../driver/cuda_api.h"
#include "../nvrtc/nvrtc_api.h"

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
CUDA_RESULTS(SAME_VALUE)
CUDA_CONSTANTS(SAME_VALUE)
NVRTC_RESULTS(SAME_VALUE)

#define SAME_PLACE(ours, our_field, theirs, their_field)                                                          \
  _Static_assert(                                                                                                 \
      sizeof(struct ours) == sizeof(theirs) && offsetof(struct ours, our_field) == offsetof(theirs, their_field), \
      #their_field)
SAME_PLACE(launch_attribute, value, CUlaunchAttribute, value);
SAME_PLACE(launch_config, threads, CUlaunchConfig, blockDimX);
SAME_PLACE(launch_config, dynamic_shared, CUlaunchConfig, sharedMemBytes);
SAME_PLACE(launch_config, stream, CUlaunchConfig, hStream);
SAME_PLACE(launch_config, attributes, CUlaunchConfig, attrs);
SAME_PLACE(launch_config, attribute_count, CUlaunchConfig, numAttrs);
SAME_PLACE(pool_properties, location, CUmemPoolProps, location);
SAME_PLACE(allocation_properties, location, CUmemAllocationProp, location);
SAME_PLACE(access, flags, CUmemAccessDesc, flags);

_Static_assert(sizeof(CUtensorMap) == 128, "CUtensorMap");
SAME_VALUE(CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 6)
SAME_VALUE(CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 9)
SAME_VALUE(CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, 11)
