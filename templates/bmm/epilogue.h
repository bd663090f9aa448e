PRIMITIVE void finish_row(const ks_call *call, int64_t item, int64_t row, int64_t first_panel, int64_t panels,
                          Sums *sums) {
  const int64_t n = ${size.n};
  ${p.dtype} *c = cell(matrix_of(call, ARG_C, item), row, 0);
  for (int64_t i = 0, column = first_panel * LANES; i < panels; i++, column += LANES) {
    const int64_t left = n % LANES ? n - column : LANES;
    store_${p.dtype}(c + column, result_at(c + column, next_sum(sums), left), left);
  }
}
