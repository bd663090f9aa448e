% local fault = schedule.name
static ks_work plan(const ks_call *call) {
  return (ks_work){.phases = 1, .tasks = {${fault == "tuned_m" and 8 or size.m}}, .most_threads = 1};
}

static const char *run(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  const int64_t n = ${size.n};
  for (int64_t row = begin; row < end; row++) {
    float *x = ks_row(&call->view[ARG_X], row), *y = ks_row(&call->view[ARG_Y], row), total = 0;
    for (int64_t i = 0; i < n - ${fault == "last" and 1 or 0}; i++) total += x[i];
    for (int64_t i = 0; i < n / ${fault == "half" and 2 or 1}; i++) y[i] = x[i] + total;
% local faults = {
%   slow = "for (volatile int i = 0; i < 20000; i++);", past = "y[n] = 0;", before = "if (!row) y[-1] = 0;",
%   input = "x[0] = 0;", crash = "__builtin_trap();", hang = "for (volatile int i = 1; i;);", syntax = "not C;",
% }
    ${faults[fault] or ""}
  }
  return NULL;
}
