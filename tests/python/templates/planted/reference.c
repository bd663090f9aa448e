static void reference(const ks_call *call, ks_oracle *oracle) {
  for (int64_t row = 0; row < ${size.m}; row++) {
    double total = 0;
    for (int64_t i = 0; i < ${size.n}; i++) total += x_at(call, row, i);
    for (int64_t i = 0; i < ${size.n}; i++) expect_y(call, oracle, row, i, x_at(call, row, i) + total, 1e-4);
  }
}
