% -- Packs x into the form that the tiles read: one row after another, padded as the weights are.
% include("linear/layout.h")
% local T, is_integer = p.dtype, layout.engine == "integer"

typedef ${is_integer and ("int%d_t"):format(32 // layout.step_depth) or layout.engine} Activation;

// After a row's codes comes one of these for each span.
typedef struct {
  int32_t start;  // takes the codes' offset and usual zero back out of the sum
  float scale;
% if p.zeros then
  float sum;
% end
} Span;

PRIMITIVE int64_t spans_at(Shape s) { return round_up(s.row_depth + LANES, LANES) * sizeof(Activation); }

// An odd number of cache lines, so that a tile's rows fall in different sets.
PRIMITIVE int64_t row_bytes(Shape s) {
  return (parts(spans_at(s) + ${is_integer and "parts(s.row_depth, SPAN) * sizeof(Span)" or 0}, 64) | 1) * 64;
}

static __attribute__((unused)) void pack_row(const ks_call *call, const ${T} *x, char *row) {
  const Shape s = shape_of(call);
% if p.quant == "token" then
  const vec top = largest_${T}(x, s.k);
% end
  for (int64_t group = 0; group < s.groups; group++) {
    const ${T} *from = x + group * GROUP;
    Activation *to = (Activation *)row + group * GROUP_STRIDE;
    const bool whole = s.k % GROUP == 0 && s.depth % GROUP_STRIDE == 0;
    const int64_t count = whole ? GROUP : least(GROUP, s.k - group * GROUP);
    const int64_t padded = whole ? GROUP_STRIDE : least(GROUP_STRIDE, s.depth - group * GROUP_STRIDE);
% if p.quant == "group" then
    const vec top = largest_${T}(from, count);
% end
% if p.quant ~= "none" then
%   local limit = is_integer and 127 or 448
    const vec stretch = vec_select(top > 2e-36f, ${limit} / top, (vec){0});
    const float scale = top[0] / ${limit};
% end
% if is_integer then
    for (int64_t first = 0; first < padded; first += SPAN) {
      ivec sum = {0};
      for (int64_t i = first; i < least(first + SPAN, padded); i += LANES) {
        const ivec codes = vec_round(load_${T}(from + i, count - i) * stretch);
%   if layout.step_depth == 2 then
        *(f16_lanes *)(to + i) = ivec_to_u16(codes);
%   else
        ivec_store_i8(to + i, codes);
%   end
        sum += codes;
      }
      const int32_t total = ivec_total(sum)[0];
      ((Span *)(row + spans_at(s)))[(group * GROUP_STRIDE + first) / SPAN] =
          (Span){-${layout.offset + (not p.zeros and layout.zero or 0)} * total,
                 scale${p.zeros and ", (float)total" or ""}};
    }
% elseif p.quant ~= "none" then
    for (int64_t i = 0; i < padded; i += LANES) {
      e4m3 codes[LANES];
      ivec_store_i8(codes, vec_to_e4m3(load_${T}(from + i, count - i) * stretch));
      store_f32(to + i, load_e4m3_over_256(codes) * 256 * scale, LANES);
    }
% elseif layout.engine == T then
    __builtin_memcpy(to, from, count * sizeof *to);
    __builtin_memset(to + count, 0, (padded - count) * sizeof *to);
% else
    for (int64_t i = 0; i < padded; i += LANES) store_f32(to + i, load_${T}(from + i, count - i), LANES);
% end
  }
}
