% -- What every CUDA launcher is written with.

// START(launch, &argument, ...) starts a kernel, whose first parameter is the call.
#define START(launch, ...) queue->start(queue, &(launch), (const void *const[]){call, __VA_ARGS__})

static inline int64_t parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }
static inline int64_t round_up(int64_t value, int64_t step) { return parts(value, step) * step; }
static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// Whether every row of a view with `rank` dimensions starts on a multiple of `bytes`.
static inline bool rows_are_aligned(const ks_view *view, int rank, int bytes) {
  uintptr_t bits = (uintptr_t)view->data;
  for (int i = 0; i < rank - 1; i++) bits |= view->stride[i];
  for (int i = 0; i < view->folds; i++) bits |= view->fold_stride[i];
  return bits % bytes == 0;
}

static inline bool tma_can_take(const ks_view *view, int rank) {
  bool fits = !view->folds && rows_are_aligned(view, rank, 16);
  for (int i = 0; i < rank - 1; i++) fits &= view->stride[i] >= 0 && view->stride[i] < 1LL << 40;
  return fits;
}
