// A process that has started the CUDA driver cannot fork a worker that uses it. So what the tuner itself wants of a GPU
// is done in a child.
#pragma once

#include "runtime/context.h"

// Runs `work` in a child, and copies back the `size` bytes at `data`. A process that uses the driver anyway runs it.
ks_status ks_run_apart(ks_status (*work)(void *data), void *data, size_t size);
ks_gpu_finder ks_gpu_describe_apart;
