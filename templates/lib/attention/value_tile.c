% -- Adds the values of keys `first` to before `end`, times their weights, to the sums of `height` rows.
% -- value(v) is vector at + v of the value j, and each_pass(width) a statement that comes before so many vectors.
% local cells, count = require("lib.tile").cells, (p.v_dim + target.lanes - 1) // target.lanes
% local whole = count - count % vectors
% for _, part in ipairs {{0, whole, vectors}, {whole, count, count - whole}} do
%   local from, to, width = table.unpack(part)
%   if from < to then
for (int64_t at = ${from}; at < ${to}; at += ${width}) {
%     if each_pass then
  ${each_pass(width)}
%     end
%     for r, v in cells(height, width) do
  vec sum${r}_${v} = rows[${r}].sums.values[at + ${v}];
%     end
#pragma GCC unroll 2
  for (int64_t j = first; j < end; j++) {
%     local function row(r) return ("weights[%d * %s + j]"):format(r, block_length) end
    % include("lib/outer_product.c", {vectors = width, row = row, column = value})
  }
%     for r, v in cells(height, width) do
  rows[${r}].sums.values[at + ${v}] = sum${r}_${v};
%     end
}
%   end
% end
