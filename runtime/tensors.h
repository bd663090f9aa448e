// Checks a caller's tensors against a module's parameters, and turns them into sizes and views.
#pragma once

#include "kernsmith.h"
#include "kernsmith_module.h"

// `tensors` has one entry for each parameter, NULL for those that this call does not take.
// Narrows `sizes` to what the tensors allow, and fills in the call's sizes and views.
ks_status ks_match_tensors(const ks_module *module, const DLTensor *const *tensors, ks_interval *sizes, ks_call *call);

static inline int64_t ks_extent_at(const ks_extent *extent, int64_t size) {
  return (extent->over == 1 ? size * extent->times : (size * extent->times + extent->over - 1) / extent->over) +
         extent->plus;
}

static inline bool ks_is_written(const ks_parameter *parameter) { return parameter->role >= KS_IN_PLACE; }

static inline bool ks_is_empty(const DLTensor *tensor) {
  for (int i = 0; i < tensor->ndim; i++)
    if (!tensor->shape[i]) return true;
  return false;
}
