static ks_work plan(const ks_call *call) {
  const int64_t bytes = 4 * ${size.m} * ${size.n};
  (void)call;
  return (ks_work){.scratch = bytes, .zeroed = bytes};
}

% if schedule.is_selective then
static bool accepts(const ks_call *call) { return ${size.n} <= 64 && tma_can_take(&call->view[ARG_X], 2); }
% end

static void launch(const ks_call *call, ks_queue *queue) {
  const ks_launch gather = {
      .kernel = KERNEL_GATHER, .grid = {${size.m}}, .block = {${schedule.name == "big_block" and 512 or 32}}};
  START(gather);
  ks_launch add = {.kernel = KERNEL_ADD, .grid = {${size.m}}, .block = {32}, .overlaps = true};
% if schedule.name == "tma" then
  const ks_view *x = &call->view[ARG_X];
  ks_tensor_map map;
  queue->encode(queue, &map, &(ks_tiling){x->data, 4, 2, {${size.n}, ${size.m}}, {0, x->stride[0]}, {64, 1}, 0});
  add.grid[0] = round_up(${size.m}, 2);
  add.cluster = 2;
  add.shared = 100 << 10;
  START(add, &map);
% else
  START(add);
% end
}
