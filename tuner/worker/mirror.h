// Memory on a GPU that lies between unmapped addresses, and the few other things that checking needs of a device.
#pragma once

#include "runtime/device.h"
#include "runtime/error.h"

typedef struct {
  const ks_device *device;
  char *reserved, *end;  // the bytes that were asked for are the last before `end`
  size_t granule, mapped;
} ks_mirror;

ks_status ks_mirror_open(ks_mirror *mirror, const ks_device *device, size_t size);
// A zeroed one may be closed too.
void ks_mirror_close(ks_mirror *mirror);

// Either side may be the host's memory or the device's. It has ended when it returns.
ks_status ks_copy(const ks_device *device, void *to, const void *from, size_t size);
// Waits for what was started on the default stream, and reports its faults.
ks_status ks_finish(const ks_device *device);
// Whether a fault has left the device useless to this process. Keeps the last message.
bool ks_is_broken(const ks_device *device);
