// Where kernels run. All that the runtime does differently on a CPU and on a GPU is behind this table.
#pragma once

#include "memory.h"
#include "team.h"

typedef struct ks_device ks_device;

// One schedule's part in a call.
typedef struct {
  const ks_schedule *schedule;
  ks_work work;
  bool follows_packer;  // in the same call, so the packed weights are not there until the packer has ended
} ks_step;

typedef struct {
  // Makes a schedule ready to run. Not for a device that other threads are using.
  ks_status (*load)(ks_device *device, const ks_schedule *schedule);
  void (*unload)(ks_device *device);
  // Memory that lasts.
  ks_status (*allocate)(const ks_device *device, int64_t size, ks_block *block);
  void (*release)(const ks_device *device, ks_block block);
  // Memory for what runs on the stream between these two.
  ks_status (*take_scratch)(const ks_device *device, int64_t size, void *stream, ks_block *block);
  void (*return_scratch)(const ks_device *device, ks_block block, void *stream);
  // The bytes that `run` needs as `memory`, besides the call's own scratch.
  int64_t (*working_memory)(const ks_device *device, const ks_work *work);
  ks_status (*run)(const ks_device *device, const ks_step *step, const ks_call *call, char *memory, void *stream);
  // Runs a packer into new memory, and waits for it. `packed` is the caller's to release even after a failure.
  ks_status (*pack)(const ks_device *device, const ks_step *step, ks_call *call, void *stream, ks_block *packed);
} ks_device_calls;

struct ks_device {
  const ks_device_calls *calls;
  DLDevice place;
  ks_team team;          // a GPU's multiprocessors count as its threads
  int64_t cache_bytes;   // of a GPU's last level
  struct ks_code *code;  // what `load` has put on a GPU
};

extern const ks_device_calls ks_cpu_calls, ks_gpu_calls;

static inline bool ks_is_gpu(const ks_device *device) { return device->place.device_type == kDLCUDA; }
