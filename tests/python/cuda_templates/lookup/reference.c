static void reference(const ks_call *call, ks_oracle *oracle) {
  for (int64_t row = 0; row < ${size.m}; row++)
    for (int64_t i = 0; i < ${size.n}; i++)
      expect_y(call, oracle, row, i, x_at(call, row, i) + table_at(call, ks_index(&call->view[ARG_IDS], row), i), 0);
}
