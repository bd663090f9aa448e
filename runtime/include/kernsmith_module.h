// The contract between the runtime and a generated module. A change to any of it needs a new KS_ABI.
#ifndef KERNSMITH_MODULE_H
#define KERNSMITH_MODULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
  KS_ABI = 1,
  KS_MAX_SIZES = 8,
  KS_MAX_VIEWS = 16,
  KS_MAX_RANK = 5,
  KS_MAX_FOLDS = 2,
  KS_MAX_PHASES = 8,
  KS_MAX_KNOBS = 8,
};

// One argument of a call. Strides are in bytes.
typedef struct {
  char *data;
  int64_t stride[KS_MAX_RANK];
  int32_t element_size;
  int32_t folds;  // inner dimensions of the rows that no single stride describes, innermost first
  int64_t fold[KS_MAX_FOLDS], fold_stride[KS_MAX_FOLDS];
} ks_view;

static inline void *ks_row(const ks_view *view, int64_t row) {
  char *at = view->data;
  for (int i = 0; i < view->folds; i++) {
    at += row % view->fold[i] * view->fold_stride[i];
    row /= view->fold[i];
  }
  return at + row * view->stride[0];
}

// An element of a vector of indices, which are i32 or i64 as the caller has them.
static inline int64_t ks_index(const ks_view *view, int64_t i) {
  return view->element_size == 8 ? ((const int64_t *)view->data)[i] : ((const int32_t *)view->data)[i];
}

typedef struct {
  int64_t size[KS_MAX_SIZES];
  const int64_t *knob;  // the variant's parameters that need no compile
  int threads;
  const char *packed;  // what the packer left in its scratch
  char *scratch;
  ks_view view[KS_MAX_VIEWS];
} ks_call;

typedef struct {
  int phases;
  int64_t tasks[KS_MAX_PHASES];
  int64_t scratch, local;  // bytes: shared by the call, and private to each thread
  int64_t most_threads;    // that the work is worth waking; 0 for all
} ks_work;

// A kernel as phases of independent tasks. A phase starts when every task of the one before has ended.
typedef struct {
  ks_work (*plan)(const ks_call *call);
  // Returns NULL, or what is wrong with an argument's contents; later phases then do not run.
  const char *(*run)(const ks_call *call, int phase, int64_t begin, int64_t end, char *local);
  bool (*accepts)(const ks_call *call);  // NULL when any strides and alignment will do
} ks_schedule;

// A variant, and the bucket of sizes that it serves.
typedef struct {
  int64_t up_to[KS_MAX_SIZES];
  const ks_schedule *schedule;
  int64_t knob[KS_MAX_KNOBS];
} ks_choice;

typedef struct {
  int64_t low, high;
} ks_interval;

// A dimension's length: ceil(size * times / over) + plus, or only `plus` when times is 0.
typedef struct {
  int size;
  int64_t times, over, plus;
} ks_extent;

typedef struct {
  const char *name;
  int role;                // a ks_role
  const char *types[2];    // such as "bf16"; an output that is made for the caller gets the first
  uint16_t type_codes[2];  // DLPack's code << 8 | bits
  bool rows;               // the first dimension may come as any number of dimensions
  unsigned may_be;         // a bit for each argument that may be this very tensor
  const char *shape;       // for messages
  int rank;
  ks_extent extent[KS_MAX_RANK];
} ks_parameter;

// What a module exports, as `ks_descriptor`.
typedef struct {
  int abi;
  int size_count, parameter_count, choice_count;
  const char *size_names[KS_MAX_SIZES];
  ks_interval sizes[KS_MAX_SIZES];
  const ks_parameter *parameters;
  const ks_schedule *packer;  // NULL when no argument is bindable
  const ks_choice *choices;   // the first that fits is taken; the last fits every call
} ks_module;

#endif
