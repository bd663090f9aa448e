// One product, as launchers hand it to kernels. Strides are in bytes.
typedef struct {
  const char *codes, *scalings, *bias, *order;  // the packed weights
  const char *x;                                // the caller's or prepare's, with rows aligned to 16 bytes
  const char *residual;
  char *y, *parts;
  float *notes;
  int64_t x_stride, residual_stride, y_stride;
  int m, n, k, notes_pitch;
} Arguments;
