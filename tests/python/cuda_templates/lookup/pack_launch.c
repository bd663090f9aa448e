static ks_work plan(const ks_call *call) {
  (void)call;
  return (ks_work){.scratch = 16 * ${size.n}};
}

static void launch(const ks_call *call, ks_queue *queue) {
  const ks_launch rows = {.kernel = KERNEL_PACK_ROWS, .grid = {4}, .block = {256}};
  START(rows);
}
