% include("linear/cuda/wgmma.h")

static ks_work plan(const ks_call *call) { return (void)call, (ks_work){0}; }

static ks_tiling tiling_of(const ks_call *call, int argument, int64_t rows, bool transposed, int box_rows) {
  const ks_view *view = &call->view[argument];
  return (ks_tiling){
      .data = view->data,
      .element_size = 2,
      .rank = 3,
      .swizzle = 128,
      .size = {transposed ? rows : ${size.k}, transposed ? ${size.k} : rows, view->stride[0] ? ${size.batch} : 1},
      .stride = {0, view->stride[1], view->stride[0]},
      .box = {64, transposed ? 64 : box_rows, 1}};
}
static ks_tiling a_tiling(const ks_call *call) {
  return tiling_of(call, ARG_A, ${size.m}, ${p.ta}, ${schedule.plan(_ENV).a_rows});
}
static ks_tiling b_tiling(const ks_call *call) {
  return tiling_of(call, ARG_B, ${size.n}, ${not p.tb}, ${width // share});
}

static bool lines_are_apart(ks_tiling tiling) { return tiling.size[1] == 1 || tiling.stride[1] >= 2 * tiling.size[0]; }

static bool accepts(const ks_call *call) {
  return tma_can_take(&call->view[ARG_A], 3) && lines_are_apart(a_tiling(call)) &&
         tma_can_take(&call->view[ARG_B], 3) && lines_are_apart(b_tiling(call));
}

static void launch(const ks_call *call, ks_queue *queue) {
  const ks_tiling a = a_tiling(call), b = b_tiling(call);
  ks_tensor_map a_map, b_map;
  queue->encode(queue, &a_map, &a);
  queue->encode(queue, &b_map, &b);
  const int band = (int)call->knob[KNOB_BAND];
  const ks_launch product = wgmma_launch(call, ${size.batch}, ${size.m}, ${size.n});
  START(product, &a_map, &b_map, &band);
}
