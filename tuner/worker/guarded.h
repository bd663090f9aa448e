// Memory that ends at a page which faults, and that starts out poisoned.
#pragma once

#include "mirror.h"

enum { KS_POISON = 0xff };  // NaN in every float type

typedef struct {
  char *mapping, *data;
  size_t size;
  ks_mirror mirror;  // made when the buffer is first sent to a GPU
} ks_guarded;

ks_status ks_guarded_open(ks_guarded *buffer, size_t size);
void ks_guarded_close(ks_guarded *buffer);
void ks_guarded_poison(const ks_guarded *buffer);
// Writing to it faults from now on.
void ks_guarded_freeze(const ks_guarded *buffer);
// Copies the buffer to where the device's kernels see it, and back. On the CPU that is where it lies.
ks_status ks_guarded_send(ks_guarded *buffer, const ks_device *device);
ks_status ks_guarded_fetch(const ks_guarded *buffer);
// Whether kernels still see what the host does.
bool ks_guarded_is_unchanged(const ks_guarded *buffer);
char *ks_guarded_address(const ks_guarded *buffer);
bool ks_is_poison(const char *from, size_t size);
