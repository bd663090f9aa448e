// A GPU's ceilings. They are measured all at once, because that takes a process and a context of its own.
#pragma once

#include "runtime/device.h"

typedef struct {
  double cached_bytes, bytes, f32, bf16, int8, fp8;  // a second
} ks_gpu_rates;

// `library` is the loaded probe.
ks_status ks_measure_gpu(const ks_device *device, void *library, ks_gpu_rates *rates);
