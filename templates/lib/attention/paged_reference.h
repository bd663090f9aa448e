% include("lib/attention/reference.h", {has_lse = false})

static const char *cached_at(const ks_call *call, int64_t seq, int64_t position, int64_t kv_head, bool is_value) {
  const ks_view *cache = &call->view[is_value ? ARG_V_CACHE : ARG_K_CACHE];
  const int64_t row = ${p.rows and "(int64_t)rows_at(call, 0, seq)" or "seq"};
  const int64_t page = (int64_t)table_at(call, row, position / ${p.page});
  return cache->data + page * cache->stride[0] + position % ${p.page} * cache->stride[1] + kv_head * cache->stride[2];
}

static double adjusted(const ks_call *call, const Query *query, int64_t position, double score) {
  (void)call, (void)query, (void)position;
  return score;
}

// The rows of q from `first` to before `end`, of `tokens` in all, are the sequence's last.
static void expect_sequence(const ks_call *call, ks_oracle *oracle, int64_t seq, int64_t first, int64_t end,
                            int64_t tokens) {
  for (int64_t index = first * ${p.heads}; index < end * ${p.heads}; index++) {
    if (!is_affordable(oracle, index, tokens * ${p.heads})) continue;
    Query query = {.seq = seq, .token = index / ${p.heads}, .head = index % ${p.heads}};
    query.end = (int64_t)kv_lens_at(call, 0, seq) - (end - 1 - query.token);
    query.q = (const char *)element(call, ARG_Q, query.token, 0) + query.head * call->view[ARG_Q].stride[1];
    query.out = (const char *)element(call, ARG_OUT, query.token, 0) + query.head * call->view[ARG_OUT].stride[1];
    expect_query(call, oracle, &query);
  }
}
