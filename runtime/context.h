// A user's options, with every default filled in.
#pragma once

#include "device.h"
#include "machine.h"
#include "text.h"

enum { KS_MOST_THREADS = 4096 };

struct ks_context {
  ks_text cache;    // absolute folders, separated by colons
  char target[24];  // empty for any
  ks_machine machine;
  ks_device device;
};

// ks_open, with another way to learn about a GPU than asking the driver in this process.
typedef ks_status ks_gpu_finder(int ordinal, ks_machine *machine, ks_device *device);
ks_status ks_open_with(const ks_options *options, ks_gpu_finder *find_gpu, ks_context **context);
// As a user names it.
ks_text ks_device_name(const ks_device *device);

// The folder that is written: the first.
ks_text ks_cache_home(const ks_context *context);
