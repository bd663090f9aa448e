// Memory that ends at a page which faults, and that starts out poisoned.
#pragma once

#include "runtime/error.h"

enum { KS_POISON = 0xff };  // NaN in every float type

typedef struct {
  char *mapping, *data;
  size_t size;
} ks_guarded;

ks_status ks_guarded_open(ks_guarded *buffer, size_t size);
void ks_guarded_close(ks_guarded *buffer);
void ks_guarded_poison(const ks_guarded *buffer);
// Writing to it faults from now on.
void ks_guarded_freeze(const ks_guarded *buffer);
bool ks_is_poison(const char *from, size_t size);
