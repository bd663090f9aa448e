% -- The body of one of product.h's tiles, where it multiplies f32, or pairs of bf16.
% local cells, in_pairs = require("lib.tile").cells, layout.engine == "bf16"
% for r, v in cells(height, vectors) do
vec sum${r}_${v} = block->sums[${r * vectors + v}];
% end
for (uint64_t at = block->begin; at < (uint64_t)block->end;) {
% for v = 0, staged and -1 or vectors - 1 do
  const Scaling scaling${v} = scaling_of(block->panels[${v}], at / GROUP_STRIDE);
% end
  const uint64_t stop = ${staged and "block->end" or "least(block->end, (at / GROUP_STRIDE + 1) * GROUP_STRIDE)"};
% if not staged then
  int64_t offset = codes_at(at);
% end
  for (; at < stop; at += CHUNK, x += CHUNK * sizeof(Activation),
                    ${staged and "staged += VECTORS * STEPS" or "offset += code_bytes(CHUNK)"}) {
    fetch(&ahead);
% for step = 0, layout.chunk // layout.step_depth - 1 do
%   local function row(r) return ("((const float *)(x + %d * row_bytes(s)))[%d]"):format(r, step) end
%   local function column(v)
%     if staged then return ("staged[%d * STEPS + %d]"):format(v, step) end
%     return ("operand_at(block->panels[%d] + offset, %d, scaling%d)"):format(v, step, v)
%   end
    % include("lib/outer_product.c", {row = row, column = column, multiply = in_pairs and "bf16_dot_step"})
% end
  }
}
% for r, v in cells(height, vectors) do
block->sums[${r * vectors + v}] = sum${r}_${v};
% end
