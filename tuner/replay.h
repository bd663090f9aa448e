// Timing on a GPU: calls are captured in a graph, so that the host's time to launch them does not count.
#pragma once

#include "stopwatch.h"

ks_status ks_time_replay(const ks_device *device, ks_timed_call *call, void *data, double *seconds);
