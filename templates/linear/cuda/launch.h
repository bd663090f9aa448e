// What all of linear's launchers do. Each defines start_product, and says how many `scratch_parts` it needs.
% include("linear/cuda/packed.h")

static void start_product(const ks_call *call, ks_queue *queue, const Arguments *given);

% if layout.is_prepared then
static bool needs_preparing(const ks_call *call) { return (void)call, true; }
% else
static bool needs_preparing(const ks_call *call) {
  const ks_view *x = &call->view[ARG_X];
  return !tma_can_take(x, 2) || (${size.m} > 1 && x->stride[0] < (int64_t)${size.k} * x->element_size);
}
% end

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

// Kernels know one stride for y and one for the residual, so rows that need more are done in several launches.
static int64_t rows_at_once(const ks_call *call) {
  int64_t rows = ${size.m};
% for _, name in ipairs {"Y", p.residual and "RESIDUAL" or nil} do
  if (call->view[ARG_${name}].folds) rows = common_divisor(rows, call->view[ARG_${name}].fold[0]);
% end
  return rows;
}

// Sets all but where the caller's rows begin. Returns the bytes of scratch.
static int64_t place(const ks_call *call, Arguments *given, const char *scratch) {
  place_weights(call, given, call->packed);
  given->m = (int)rows_at_once(call);
  given->notes_pitch = (int)round_up(given->m, 4);
  int64_t used = 0;
  if (needs_preparing(call)) {
    given->x_stride = chunks_of(given) * 128;
    given->x = take(scratch, &used, given->m * given->x_stride);
  }
% if layout.operand_bits == 8 then
  const int64_t notes = ${layout.has_token_scales and 1 or "chunks_of(given) * " .. layout.spans * layout.notes};
  given->notes = (float *)take(scratch, &used, notes * given->notes_pitch * sizeof(float));
% end
% if scratch_parts then
  const int64_t sums = 16 * panels_of(given) * round_up(given->m, ${width});
  given->parts = take(scratch, &used, ${scratch_parts} * sums * sizeof(float));
% end
  return used;
}

static ks_work plan(const ks_call *call) { return (ks_work){.scratch = place(call, &(Arguments){0}, NULL)}; }

static int64_t row_stride(const ks_view *view) { return view->folds ? view->fold_stride[0] : view->stride[0]; }

static void launch(const ks_call *call, ks_queue *queue) {
  Arguments given;
  place(call, &given, call->scratch);
  for (int64_t first = 0; first < ${size.m}; first += given.m) {
% for _, name in ipairs {"y", p.residual and "residual" or nil} do
    given.${name} = ks_row(&call->view[ARG_${name:upper()}], first);
    given.${name}_stride = row_stride(&call->view[ARG_${name:upper()}]);
% end
    if (needs_preparing(call)) {
      const int64_t teams = given.m * parts(given.k, ${layout.run});
      const ks_launch prepare = {
          .kernel = KERNEL_PREPARE, .grid = {parts(teams, ${256 // layout.team})}, .block = {256}, .overlaps = true};
      START(prepare, &given, &first);
    } else {
      given.x = ks_row(&call->view[ARG_X], first);
      given.x_stride = call->view[ARG_X].stride[0];
    }
    start_product(call, queue, &given);
  }
}
