% local cells = require("linear.tile").cells
% local in_pairs = layout.engine == "bf16"
static void tile_${height}(const ks_call *call, const Block *block) {
  const Shape s = shape_of(call);
  const char *x = block->x + block->begin * sizeof(Activation), *ahead = block->ahead;
  const int64_t pace = block->pace;
% for r, v in cells(height, vectors) do
  vec sum${r}_${v} = block->sums[${r * vectors + v}];
% end
  for (uint64_t at = block->begin, offset = 0; at < (uint64_t)block->end;) {
% if not staged then
%   for v = 0, vectors - 1 do
    const Scaling scaling${v} = scaling_of(block->scales[${v}], at / GROUP_STRIDE);
%   end
% end
    const uint64_t stop = ${staged and "block->end" or "least(block->end, (at / GROUP_STRIDE + 1) * GROUP_STRIDE)"};
    for (; at < stop; at += CHUNK, x += CHUNK * sizeof(Activation), offset += CHUNK * STEP_BYTES, ahead += pace) {
      fetch_ahead(s, ahead);
% for step = 0, layout.chunk // (in_pairs and 2 or 1) - 1 do
      {
%   for r, v, new_row, new_vector in cells(height, vectors) do
%     if new_vector and staged then
        const vec w${v} = ((const vec *)(block->codes[${v}] + offset))[${step}];
%     elseif new_vector then
        const vec w${v} = weight_at(block->codes[${v}] + offset, ${step}, scaling${v});
%     end
%     if new_row then
        const vec x${r} = (vec)ivec_splat(((const int32_t *)(x + ${r} * row_bytes(s)))[${step}]);
%     end
        sum${r}_${v} = ${in_pairs and "bf16_dot_step" or "vec_fma"}(w${v}, x${r}, sum${r}_${v});
%   end
      }
% end
    }
  }
% for r, v in cells(height, vectors) do
  block->sums[${r * vectors + v}] = sum${r}_${v};
% end
}
