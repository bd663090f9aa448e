static void expect_turned(const ks_call *call, ks_oracle *oracle, int argument, int64_t token, int64_t heads) {
  const int64_t pairs = ${p.rotary // 2}, position = (int64_t)positions_at(call, token, 0);
  const ks_view *view = &call->view[argument];
  for (int64_t head = 0; head < heads; head++) {
    const int64_t first = head * view->stride[1] / view->element_size;
    for (int64_t i = 0; i < pairs; i++) {
      const void *at_a = element(call, argument, token, first + ${p.style == "half" and "i" or "2 * i"});
      const void *at_b = element(call, argument, token, first + ${p.style == "half" and "i + pairs" or "2 * i + 1"});
      const double a = read_${p.dtype}(at_a), b = read_${p.dtype}(at_b), slack = (fabs(a) + fabs(b)) * 0x1p-23;
      const double cosine = table_at(call, position, i), sine = table_at(call, position, pairs + i);
      oracle->expect(oracle, argument, at_a, a * cosine - b * sine, slack);
      oracle->expect(oracle, argument, at_b, b * cosine + a * sine, slack);
    }
    for (int64_t i = 2 * pairs; i < ${p.head_dim}; i++) {
      const void *at = element(call, argument, token, first + i);
      oracle->expect(oracle, argument, at, read_${p.dtype}(at), 0);
    }
  }
}

static void reference(const ks_call *call, ks_oracle *oracle) {
  for (int64_t token = 0; token < ${size.tokens}; token++) {
    if (!sampled(oracle, token, ${size.tokens})) continue;
    expect_turned(call, oracle, ARG_Q, token, ${size.heads});
    expect_turned(call, oracle, ARG_K, token, ${size.kv_heads});
  }
}
