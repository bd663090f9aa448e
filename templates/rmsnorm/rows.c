% include("lib/elements.h")
% local T = p.dtype

// One phase, with a task for each row. Each thread has room for one row in f32.
static ks_work plan(const ks_call *call) {
  const int64_t m = ${size.m}, n = ${size.n};
  return (ks_work){
      .phases = 1,
      .tasks = {m},
      .local = ${p.residual and "round_up(n, " .. sums .. " * LANES) * sizeof(float)" or 0},
      .most_threads = parts(m * n, call->knob[KNOB_ELEMENTS_A_THREAD]),
  };
}

static void normalise(const ks_call *call, int64_t row, vec *kept) {
  const int64_t n = ${size.n};
  const ${T} *x = ks_row(&call->view[ARG_X], row), *weight = ks_row(&call->view[ARG_WEIGHT], 0);
  ${T} *y = ks_row(&call->view[ARG_Y], row);
% if p.residual then
  ${T} *residual = ks_row(&call->view[ARG_RESIDUAL], row);
% else
  (void)kept;
% end

  vec squares[${sums}] = {0};
  for (int64_t first = 0; first < n; first += ${sums} * LANES) {
% for i = 0, sums - 1 do
    {
      const int64_t at = first + ${i} * LANES, left = n % (${sums} * LANES) ? n - at : LANES;
      vec s = load_${T}(x + at, left);
%   if p.residual then
      kept[at / LANES] = s += load_${T}(residual + at, left);
      store_${T}(residual + at, s, left);
%   end
      squares[${i}] = vec_fma(s, s, squares[${i}]);
    }
% end
  }
% for i = 1, sums - 1 do
  squares[0] += squares[${i}];
% end

  const float scale = 1 / __builtin_sqrtf(vec_total(squares[0])[0] / (float)n + (float)${p.eps});
#pragma GCC unroll 4
  for (int64_t at = 0; at < n; at += LANES) {
    const int64_t left = n % LANES ? n - at : LANES;
    const vec s = ${p.residual and "kept[at / LANES]" or "load_" .. T .. "(x + at, left)"};
    store_${T}(
        y + at,
        s * scale * (load_${T}(weight + at, left) ${p.weight_offset ~= 0 and " + (float)" .. p.weight_offset or ""}),
        left);
  }
}

static const char *run(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  (void)phase;
  for (int64_t row = begin; row < end; row++) normalise(call, row, (vec *)local);
  return NULL;
}
