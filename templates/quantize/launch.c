static ks_work plan(const ks_call *call) {
  (void)call;
  return (ks_work){0};
}

static void launch(const ks_call *call, ks_queue *queue) {
  const int64_t rows = ${format.rows} * ${size.n}, groups = parts(${size.k}, ${format.group});
  const ks_launch scales = {.kernel = KERNEL_CHOOSE_SCALES, .grid = {parts(rows * groups, 8)}, .block = {32, 8}};
  const ks_launch codes = {.kernel = KERNEL_ENCODE_ROWS, .grid = {rows}, .block = {256}};
  START(scales);
  START(codes);
}
