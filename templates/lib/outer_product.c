% -- One step of a register tile: adds row(r) times column(v), both C expressions, to each sum.
% -- `multiply` may name another primitive than vec_fma.
{
% for r, v, new_row, new_vector in require("lib.tile").cells(height, vectors) do
%   if new_vector then
  const vec column${v} = ${column(v)};
%   end
%   if new_row then
  const vec row${r} = vec_splat(${row(r)});
%   end
  sum${r}_${v} = ${rawget(_ENV, "multiply") or "vec_fma"}(column${v}, row${r}, sum${r}_${v});
% end
}
