% include("linear/exact.h")
% local format = require("linear.formats").of(p)

static void reference(const ks_call *call, ks_oracle *oracle) {
  const int64_t m = ${size.m}, n = ${size.n}, k = ${size.k};
  float *x = malloc(m * k * sizeof *x);
  double *weights = malloc(4 * k * sizeof *weights), *sizes = weights + 2 * k;
  for (int64_t row = 0; row < m; row++) read_row(call, row, x + row * k);
  // Reading a weight costs as much as many products with it.
  const ks_oracle affordable = {.share = oracle->share >= 1 ? 1 : oracle->share * (double)m / (double)(m + 16)};
  for (int64_t column = 0; column < n; column++) {
    if (!sampled(&affordable, column, n)) continue;
    for (int half = 0; half < ${format.rows}; half++)
      read_weights(call, half * n + column, weights + half * k, sizes + half * k);
    for (int64_t row = 0; row < m; row++) {
      Estimate y = activated(product(call, x + row * k, weights, sizes, column));
% if p.gated then
      y = times(y, product(call, x + row * k, weights + k, sizes + k, n + column));
% end
% if p.residual then
      y.value += residual_at(call, row, column);
      y.slack += 0x1p-24 * fabs(y.value);
% end
      expect_y(call, oracle, row, column, y.value, oracle->exact ? 0 : y.slack);
    }
  }
  free(x);
  free(weights);
}
