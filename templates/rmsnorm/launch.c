static ks_work plan(const ks_call *call) {
  (void)call;
  return (ks_work){0};  // no scratch
}

static void launch(const ks_call *call, ks_queue *queue) {
  bool whole = ${size.n} * call->view[ARG_X].element_size % 16 == 0;
% for _, argument in ipairs(problem.arguments) do
  whole &= rows_are_aligned(&call->view[ARG_${argument.name:upper()}], ${#argument.shape}, 16);
% end
  const ks_launch rows = {
      .kernel = whole ? KERNEL_WHOLE_PIECES : KERNEL_ANY_ROWS, .grid = {${size.m}},
      .block = {${threads}}, .overlaps = true};
  START(rows);
}
