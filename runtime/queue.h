// The runtime's side of ks_queue: turns what a launcher asks for into calls to the driver.
#pragma once

#include "driver.h"

// During a visit to the GPU. With `may_overlap` false, the first kernel waits for all that came before it.
ks_status ks_enqueue(const ks_gpu *gpu, const ks_schedule *schedule, void *const *kernels, const ks_call *call,
                     void *stream, bool may_overlap);
