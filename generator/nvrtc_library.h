// Finding NVRTC: $KERNSMITH_NVRTC alone, or else on the loader's path, in a toolkit or among NVIDIA's wheels.
#pragma once

#include "runtime/error.h"

// A driver cannot load what a later major version compiles, so `newest` is the driver's.
ks_status ks_open_nvrtc(int newest, void **library);
