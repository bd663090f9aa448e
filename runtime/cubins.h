// The cubins that this process has loaded. Each is loaded once for a GPU and then stays, because a stream or a graph
// may still hold one of its kernels when the last plan that uses it is released.
#pragma once

#include "driver.h"

// During a visit to the GPU. Gives the driver's handles, in the order of the schedule's names.
ks_status ks_load_cubin(const ks_gpu *gpu, const ks_schedule *schedule, void *const **kernels);
