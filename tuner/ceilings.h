// How fast this machine can possibly go, measured now.
#pragma once

#include "gpu_ceilings.h"
#include "session.h"

typedef struct {
  ks_text library;
  void *handle;
  const ks_device *device;
  ks_block memory;     // the CPU's
  ks_gpu_rates rates;  // a GPU's
} ks_probe;

ks_status ks_probe_open(ks_probe *probe, ks_session *session);
void ks_probe_close(ks_probe *probe);
#define AUTO_PROBE __attribute__((cleanup(ks_probe_close))) ks_probe

// Bytes a second, reading a working set of this size over and over.
double ks_probe_bandwidth(const ks_probe *probe, double working_set);
// Operations a second. `unit` is f32, bf16, int8 or int4.
double ks_probe_peak(const ks_probe *probe, const char *unit);
// {"bytes", "f32", "bf16", "int8", "int4"}, and on a GPU "fp8" too.
json *ks_probe_all(const ks_probe *probe);
// The least seconds that a bucket's top can take: its bytes over the bandwidth, or its operations over the peak.
double ks_ceiling_seconds(const ks_probe *probe, const json *ceilings, const json *bucket);
