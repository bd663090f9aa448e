% include("linear/cuda/launch.h", {scratch_parts = false})
% include("linear/cuda/wgmma.h")

static void map_rows(ks_queue *queue, ks_tensor_map *map, const char *data, int64_t stride, int element_size, int rows,
                     int columns, int box_rows, int box_bytes) {
  const ks_tiling tiling = {.data = data, .element_size = element_size, .rank = 3, .swizzle = box_bytes,
                            .size = {columns, rows, 1}, .stride = {0, stride},
                            .box = {box_bytes / element_size, box_rows, 1}};
  queue->encode(queue, map, &tiling);
}

static void start_product(const ks_call *call, ks_queue *queue, const Arguments *given) {
  ks_tensor_map x, y = {0};
  const int element_size = ${layout.operand_bits // 8};
  map_rows(queue, &x, given->x, given->x_stride, element_size, given->m, given->k, ${width // share}, 128);
  // A row that ends inside 16 bytes is not left to TMA.
  const int64_t y_bytes = 2L * given->n;
  const bool y_is_mapped = ${staged} && ((uintptr_t)given->y | given->y_stride | y_bytes) % 16 == 0 &&
                           given->y_stride >= y_bytes && given->y_stride < 1LL << 40;
  if (y_is_mapped) map_rows(queue, &y, given->y, given->y_stride, 2, given->m, given->n, 64, ${p.gated and 64 or 128});
  const int band = (int)call->knob[KNOB_BAND];
  const ks_launch product = wgmma_launch(call, 1, 16 * panels_of(given), given->m);
  START(product, given, &x, &y, &y_is_mapped, &band);
}
