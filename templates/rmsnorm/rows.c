% include("lib/elements.h")
% local T, offset = p.dtype, p.weight_offset ~= 0 and " + (float)" .. p.weight_offset or ""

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

static void normalise(const ks_call *call, int64_t row, Two *kept) {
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
% for i = 0, sums - 1, 2 do
    {
      const int64_t at = first + ${i} * LANES, left = n % (${sums} * LANES) ? n - at : 2 * LANES;
      Two s = load_two_${T}(x + at, left);
%   if p.residual then
      const Two before = load_two_${T}(residual + at, left);
      s = (Two){{s.half[0] + before.half[0], s.half[1] + before.half[1]}};
      kept[at / (2 * LANES)].half[0] = s.half[0], kept[at / (2 * LANES)].half[1] = s.half[1];
      store_two_${T}(residual + at, s, left);
%   end
%   for h = 0, 1 do
      squares[${i + h}] = vec_fma(s.half[${h}], s.half[${h}], squares[${i + h}]);
%   end
    }
% end
  }
% for i = 1, sums - 1 do
  squares[0] += squares[${i}];
% end

  const float scale = 1 / __builtin_sqrtf(vec_total(squares[0])[0] / (float)n + (float)${p.eps});
  for (uint64_t at = 0; at < (uint64_t)n; at += 2 * LANES) {
    const int64_t left = n % (2 * LANES) ? n - (int64_t)at : 2 * LANES;
    const Two s = ${p.residual and "kept[at / (2 * LANES)]" or "load_two_" .. T .. "(x + at, left)"};
    const Two w = load_two_${T}(weight + at, left);
    Two result;
% for h = 0, 1 do
    result.half[${h}] = s.half[${h}] * scale * (w.half[${h}]${offset});
% end
    store_two_${T}(y + at, result, left);
  }
}

static const char *run(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  (void)phase;
  for (int64_t row = begin; row < end; row++) normalise(call, row, (Two *)local);
  return NULL;
}
