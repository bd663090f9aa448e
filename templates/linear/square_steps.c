% -- A chunk of integer_tile.c where the target multiplies 2 by 2 squares. Of two rows' sums, the first holds the square
% -- of a panel's first two columns, and the second that of its last two. operand(v, step) is a C expression.
% local odd_row = height % 2 == 1 and height - 1
% for step = 0, layout.chunk // 4 - 1, 2 do
{
%   for r = 0, height - 2, 2 do
  const ivec x${r} = load_square_rows(x + ${r} * row_bytes(s) + ${4 * step}, x + ${r + 1} * row_bytes(s) + ${4 * step});
%   end
%   for v = 0, vectors - 1 do
  const ivec w${v}[] = {${operand(v, step)}, ${operand(v, step + 1)}};
%     for half, lanes in ipairs {"0, 4, 1, 5", "2, 6, 3, 7"} do
%       for r = 0, height - 2, 2 do
  sum${r + half - 1}_${v} =
      square_step(sum${r + half - 1}_${v}, __builtin_shufflevector(w${v}[0], w${v}[1], ${lanes}), x${r});
%       end
%       if odd_row then
  sum${odd_row}_${v} = dot_step(sum${odd_row}_${v}, w${v}[${half - 1}],
                                ivec_splat(((const int32_t *)(x + ${odd_row} * row_bytes(s)))[${step + half - 1}]));
%       end
%     end
%   end
}
% end
