% include("lib/attention/reference.h", {has_lse = true})

static const char *cell(const ks_call *call, int argument, int64_t seq, int64_t head, int64_t row, int64_t column) {
  const int64_t *stride = call->view[argument].stride;
  return (const char *)element(call, argument, seq, column) + head * stride[1] + row * stride[2];
}

static const char *cached_at(const ks_call *call, int64_t seq, int64_t position, int64_t kv_head, bool is_value) {
  return cell(call, is_value ? ARG_V : ARG_K, seq, kv_head, position, 0);
}

static double adjusted(const ks_call *call, const Query *query, int64_t position, double score) {
  (void)call, (void)query, (void)position;
% if p.bias then
  score += read_${p.dtype}(cell(call, ARG_BIAS, query->seq, query->head, query->token, position));
% end
% if p.mask then
  if (!*cell(call, ARG_MASK, query->seq, query->head, query->token, position)) return -INFINITY;
% end
  return score;
}

static void reference(const ks_call *call, ks_oracle *oracle) {
  const int64_t q_len = ${size.q_len}, queries = ${size.batch} * q_len * ${p.heads};
  for (int64_t index = 0; index < queries; index++) {
    if (!is_affordable(oracle, index, queries)) continue;
    Query query = {.seq = index / q_len / ${p.heads}, .head = index / q_len % ${p.heads}, .token = index % q_len};
    query.end = ${size.kv_len}${p.causal and " - (q_len - 1 - query.token)" or ""};
    query.q = cell(call, ARG_Q, query.seq, query.head, query.token, 0);
    query.out = cell(call, ARG_OUT, query.seq, query.head, query.token, 0);
    query.lse = cell(call, ARG_LSE, query.seq, query.head, 0, query.token);
    expect_query(call, oracle, &query);
  }
}
