% include("lib/attention/paged_reference.h")

static void reference(const ks_call *call, ks_oracle *oracle) {
  for (int64_t seq = 0; seq < ${size.seqs}; seq++) {
    const int64_t first = (int64_t)q_starts_at(call, 0, seq), end = (int64_t)q_starts_at(call, 0, seq + 1);
    expect_sequence(call, oracle, seq, first, end, ${size.tokens});
  }
}
