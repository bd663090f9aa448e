% -- The body of one of product.h's tiles, where it multiplies bytes.
% local tables, cells, pair_steps = require "ks.tables", require("lib.tile").cells, layout.pair_steps
% local dot_step = layout.step_depth == 2 and "wide_dot_step" or "dot_step"
% local function operand(v, step)
%   return (staged and "(ivec)staged[%d * STEPS + %d]" or "operand_at(panel%d + offset, %d)"):format(v, step)
% end
% local function swap_halves()
%   for r, v in cells(squares and height // 2 or 0, vectors) do
  swap_halves(&sum${2 * r}_${v}, &sum${2 * r + 1}_${v});
%   end
% end
const char *spans = block->x + spans_at(s) + block->begin / SPAN * sizeof(Span);
% local has_room = 2 * height * vectors + math.min(height, vectors) + 5 <= target.registers
% if has_room then
vec totals[] = {${tables.listed(height * vectors, function(i) return "block->sums[" .. i .. "]" end)}};
% else
volatile vec *totals = block->sums;  // touched once a span, so the first to give up their registers
% end
% for v = 0, vectors - 1 do
const char *panel${v} = block->panels[${v}];
% end
for (uint64_t at = block->begin, end = block->end; at < end; spans += sizeof(Span)) {
  const uint64_t group = at / GROUP_STRIDE, stop = least(at + SPAN, end);
% if not staged then
  int64_t offset = codes_at(at);
% end
% for r = 0, height - 1 do
  const Span *span${r} = (const Span *)(spans + ${r} * row_bytes(s));
% end
% for r, v in cells(height, vectors) do
  ivec sum${r}_${v} = ${pair_steps and "{0}" or ("ivec_splat(span%d->start)"):format(r)};
% end
% swap_halves()
  do {
    fetch(&ahead);
    % if squares then include("linear/square_steps.c", {operand = operand}) end
% for step = 0, squares and -1 or layout.chunk // layout.step_depth - 1 do
%   for r, v, new_row, new_vector in cells(height, vectors) do
%     local w, x, pairs = ("w%d_%d"):format(v, step), ("x%d_%d"):format(r, step), ("pairs%d_%d"):format(r, v)
%     if new_vector then
    const ivec ${w} = ${operand(v, step)};
%     end
%     if new_row then
    const ivec ${x} = ivec_splat(((const int32_t *)(x + ${r} * row_bytes(s)))[${step}]);
%     end
%     if not pair_steps then
    sum${r}_${v} = ${dot_step}(sum${r}_${v}, ${w}, ${x});
%     elseif step % pair_steps == 0 then
    ${step == 0 and "pvec " or ""}${pairs} = pairs_first(${w}, ${x});
%     else
    ${pairs} = pairs_step(${pairs}, ${w}, ${x});
%     end
%     if pair_steps and step % pair_steps == pair_steps - 1 then
    sum${r}_${v} += pairs_total(${pairs});
%     end
%   end
% end
    at += CHUNK, x += CHUNK * sizeof(Activation),
        ${staged and "staged += VECTORS * STEPS" or "offset += code_bytes(CHUNK)"};
  } while (SPAN > CHUNK && at < stop);
% swap_halves()

% for r, v, new_row, new_vector in cells(height, vectors) do
%   if new_vector then
  const Scaling scaling${v} = scaling_of(panel${v}, group);
%   end
%   if new_row then
  const Span row${r} = *span${r};
%   end
  totals[${r * vectors + v}] =
      add_span(totals[${r * vectors + v}], sum${r}_${v}${pair_steps and (" + row%d.start"):format(r) or ""}, row${r},
               scaling${v});
% end
}
% for i = 0, has_room and height * vectors - 1 or -1 do
block->sums[${i}] = totals[${i}];
% end
