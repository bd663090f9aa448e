% -- The body of one of product.h's tiles, on a matrix unit. `height` counts sixteens of rows. Sums are in the unit's
% -- registers 0 to 3, x in 4 and 5, and weights, whose panels are already in the order that it reads, in 6 and 7.
% local cells, is_integer = require("lib.tile").cells, layout.engine == "integer"
vec *totals = block->sums;
% if is_integer then
ivec sums[${height} * ROW_STEP * VECTORS];
% end
for (uint64_t at = block->begin, end = block->end; at < end;) {
  const uint64_t ${is_integer and "first = at, " or ""}stop = ${is_integer and "least(at + SPAN, end)" or "end"};
% if not staged then
  int64_t offset = codes_at(at);
% end
% for r, v in cells(height, vectors) do
%   if is_integer then
  MATRIX_ZERO(${2 * r + v});
%   else
  MATRIX_LOAD(${2 * r + v}, totals + ${r} * ROW_STEP * VECTORS + ${v}, VECTORS * sizeof(vec));
%   end
% end
  for (; at < stop; at += CHUNK, x += CHUNK * sizeof(Activation),
                    ${staged and "staged += VECTORS * STEPS" or "offset += code_bytes(CHUNK)"}) {
    fetch(&ahead);
% for r, v, new_row, new_vector in cells(height, vectors) do
%   if new_vector then
    MATRIX_LOAD(${6 + v}, ${(staged and "staged + %d * STEPS" or "block->panels[%d] + offset"):format(v)},
                sizeof(vec));
%   end
%   if new_row then
    MATRIX_LOAD(${4 + r}, x + ${r} * ROW_STEP * row_bytes(s), row_bytes(s));
%   end
    ${is_integer and "MATRIX_DOT_INT8" or "MATRIX_DOT_BF16"}(${2 * r + v}, ${4 + r}, ${6 + v});
% end
  }
% for r, v in cells(height, vectors) do
  MATRIX_STORE(${2 * r + v}, ${is_integer and "sums" or "totals"} + ${r} * ROW_STEP * VECTORS + ${v},
               VECTORS * sizeof(vec));
% end
% if is_integer then

%   for v = 0, vectors - 1 do
  const Scaling scaling${v} = scaling_of(block->panels[${v}], first / GROUP_STRIDE);
%   end
  for (int r = 0; r < block->rows; r++) {
    const Span span = ((const Span *)(block->x + r * row_bytes(s) + spans_at(s)))[first / SPAN];
%   for v = 0, vectors - 1 do
    totals[r * VECTORS + ${v}] =
        add_span(totals[r * VECTORS + ${v}], sums[r * VECTORS + ${v}] + span.start, span, scaling${v});
%   end
  }
% end
}
