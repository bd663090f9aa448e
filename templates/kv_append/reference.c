% local terms = require "lib.attention.terms"
static void reference(const ks_call *call, ks_oracle *oracle) {
  const int64_t slots = ${size.pages} * ${p.page};
  for (int64_t slot = 0; slot < slots; slot++) {
    if (!sampled(oracle, slot, slots)) continue;
    int64_t token = ${size.tokens} - 1;
    while (token >= 0 && slots_at(call, 0, token) != (double)slot) token--;
% for _, half in ipairs {{"k", p.head_dim}, not p.latent and {"v", p.v_dim} or nil} do
%   local name, given, cache = half[1], "ARG_" .. half[1]:upper(), "ARG_" .. half[1]:upper() .. "_CACHE"
    for (int64_t index = 0; index < ${p.kv_heads * half[2]}; index++) {
      const int64_t head = index / ${half[2]}, i = index % ${half[2]}, *stride = call->view[${cache}].stride;
      const char *cell = (const char *)element(call, ${cache}, slot / ${p.page}, i) +
                         slot % ${p.page} * stride[1] + head * stride[2];
      double value = read_${terms.stored(p)}(cell), slack = 0;
      if (token >= 0) {
        const char *of_head_0 = element(call, ${given}, token, i);
        value = read_${p.dtype}(of_head_0 + head * call->view[${given}].stride[1]);
%   if terms.is_quantised(p) then
%     local largest = p.kv_dtype == "fp8" and 448 or 127
        value = fmax(-${largest}, fmin(${largest}, value / ${name}_scale_at(call, 0, head)));
        slack = ${p.kv_dtype == "int8" and 0.5 or 0} + fabs(value) * 0x1p-22;
%   end
      }
      oracle->expect(oracle, ${cache}, cell, value, slack);
    }
% end
  }
}
