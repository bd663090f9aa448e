% local cells = require("linear.tile").cells
% local pair_steps = layout.pair_steps
static void tile_${height}(const ks_call *call, const Block *block) {
  const Shape s = shape_of(call);
  const char *x = block->x + block->begin, *ahead = block->ahead;
  const char *spans = block->x + spans_at(s) + block->begin / SPAN * sizeof(Span);
  const int64_t pace = block->pace;
  vec *totals = block->sums;  // left in memory: they are touched once a span
% for v = 0, vectors - 1 do
  const char *codes${v} = block->codes[${v}], *scales${v} = block->scales[${v}];
% end
  for (uint64_t at = block->begin, end = block->end, offset = 0; at < end; spans += sizeof(Span)) {
    const uint64_t group = at / GROUP_STRIDE, stop = least(at + SPAN, end);
% for r, v in cells(height, vectors) do
    ivec sum${r}_${v} = ${pair_steps and "{0}" or ("ivec_splat(((const Span *)(spans + %d * row_bytes(s)))->start)"):format(r)};
% end
    do {
      fetch_ahead(s, ahead);
% for step = 0, layout.chunk // 4 - 1 do
%   for r, v, new_row, new_vector in cells(height, vectors) do
%     local w, x, pairs = ("w%d_%d"):format(v, step), ("x%d_%d"):format(r, step), ("pairs%d_%d"):format(r, v)
%     if new_vector and staged then
      const ivec ${w} = ((const ivec *)(codes${v} + offset))[${step}];
%     elseif new_vector then
      const ivec ${w} = bytes_at(codes${v} + offset, ${step});
%     end
%     if new_row then
      const ivec ${x} = ivec_splat(((const int32_t *)(x + ${r} * row_bytes(s)))[${step}]);
%     end
%     if not pair_steps then
      sum${r}_${v} = dot_step(sum${r}_${v}, ${w}, ${x});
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
      at += CHUNK, x += CHUNK, offset += CHUNK * STEP_BYTES, ahead += pace;
    } while (SPAN > CHUNK && at < stop);

% for r, v, new_row, new_vector in cells(height, vectors) do
%   if new_vector then
    const Scaling scaling${v} = scaling_of(scales${v}, group);
%   end
%   if new_row then
    const Span span${r} = *(const Span *)(spans + ${r} * row_bytes(s));
%   end
    vec dot${r}_${v} = vec_from_ivec(sum${r}_${v}${pair_steps and (" + span%d.start"):format(r) or ""});
%   if p.zeros then
    dot${r}_${v} = vec_fma(scaling${v}.zero, vec_splat(-span${r}.sum), dot${r}_${v});
%   end
    totals[${r * vectors + v}] = vec_fma(dot${r}_${v}, scaling${v}.scale * span${r}.scale, totals[${r * vectors + v}]);
% end
  }
}
