static const void *cell(const ks_call *call, int argument, int64_t batch, int64_t row, int64_t column) {
  return (const char *)element(call, argument, batch, column) + row * call->view[argument].stride[1];
}

static void reference(const ks_call *call, ks_oracle *oracle) {
  const int64_t m = ${size.m}, n = ${size.n}, k = ${size.k}, outputs = ${size.batch} * m * n;
  const ks_oracle affordable = {.share = oracle->share >= 1 ? 1 : oracle->share / 8};
  for (int64_t index = 0; index < outputs; index++) {
    if (!sampled(&affordable, index, outputs)) continue;
    const int64_t batch = index / (m * n), row = index / n % m, column = index % n;
    const void *c = cell(call, ARG_C, batch, row, column);
    double sum = ${p.beta == 0 and 0 or p.beta .. " * read_" .. p.dtype .. "(c)"}, size = fabs(sum);
    for (int64_t i = 0; i < k; i++) {
      const double a = read_${p.dtype}(cell(call, ARG_A, batch, ${p.ta and "i, row" or "row, i"}));
      const double b = read_${p.dtype}(cell(call, ARG_B, batch, ${p.tb and "column, i" or "i, column"}));
      sum += ${p.alpha} * a * b, size += fabs(${p.alpha} * a * b);
    }
    oracle->expect(oracle, ARG_C, c, sum, oracle->exact ? 0 : size * summing_error(k));
  }
}
