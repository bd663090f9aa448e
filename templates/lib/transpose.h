% include("lib/vector.h")
% local tables, L = require "ks.tables", target.lanes

// Turns a square of LANES vectors about its diagonal, by swapping ever smaller off-diagonal squares.
PRIMITIVE void transpose(vec *square) {
  vec low;
% for level = math.tointeger(math.log(L, 2)) - 1, 0, -1 do
%   local side = 1 << level
%   local function lanes(shift)
%     return tables.listed(L, function(i) return shift + (i & side == 0 and i or L + i - side) end)
%   end
%   for a = 0, L - 1 do
%     if a & side == 0 then
  low = __builtin_shufflevector(square[${a}], square[${a + side}], ${lanes(0)});
  square[${a + side}] = __builtin_shufflevector(square[${a}], square[${a + side}], ${lanes(side)});
  square[${a}] = low;
%     end
%   end
% end
}
