% include("linear/panels.h")

static ks_work plan(const ks_call *call) {
  const Shape s = shape_of(call);
  const int64_t bytes = s.order_at${p.reordered and " + s.k * sizeof(int32_t)" or ""};
  return (ks_work){.phases = 1, .tasks = {s.panels}, .scratch = bytes, .most_threads = parts(bytes, 32768)};
}

static const char *run(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  (void)phase, (void)local;
% if p.reordered then
  const Shape s = shape_of(call);
  for (int64_t i = 0; i < s.k && begin == 0; i++) {
    const int64_t column = ks_index(&call->view[ARG_ORDER], i);
    if (column < 0 || column >= s.k) return "order holds an index that is not a column of x";
    ((int32_t *)(call->scratch + s.order_at))[i] = (int32_t)column;
  }
% end
  pack_panels(call, begin, end);
  return NULL;
}
