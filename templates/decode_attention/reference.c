% include("lib/attention/paged_reference.h")

static void reference(const ks_call *call, ks_oracle *oracle) {
  for (int64_t seq = 0; seq < ${size.seqs}; seq++) expect_sequence(call, oracle, seq, seq, seq + 1, ${size.seqs});
}
