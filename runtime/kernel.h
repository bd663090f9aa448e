// A loaded module, and the kernels that run it.
#pragma once

#include <stdatomic.h>

#include "device.h"

// Shared by a plan and every kernel bound from it.
typedef struct {
  atomic_int users;
  void *handle;
  ks_device device;
  bool tuned, borrowed;
  char target[24];
  char problem[];
} ks_library;

struct ks_kernel {
  ks_library *library;
  const ks_module *module;
  ks_interval sizes[KS_MAX_SIZES];  // what the problem and the bound tensors leave open
  ks_block packed;                  // empty until bound
};

static inline bool ks_takes(const ks_kernel *kernel, int parameter) {
  return !kernel->packed.data || kernel->module->parameters[parameter].role != KS_BINDABLE;
}

// dlopen and dlsym, with a message that explains a folder mounted noexec.
ks_status ks_load_symbol(const char *path, const char *name, void **handle, const void **symbol);
const ks_choice *ks_select(const ks_module *module, const ks_call *call);
