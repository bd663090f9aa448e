// From a word of codes to one register of an A fragment.
% include("linear/cuda/packed.cuh")
% local is_half = layout.operand_bits == 16
% local is_float = not layout.is_scaled

% if layout.operand_bits > 8 and not is_float then
// Register r of the word as a pair of T, exactly, less a whole number that is small enough to keep it so.
template <class T>
DEV u32 levels(u32 word, int r, u32 less) {
%   if layout.zero then
  // From MAGIC on, T counts in ones: an OR converts a small number.
  constexpr u32 MAGIC = same<T, bf16> ? 0x43004300 : 0x64006400;
%   end
%   if p.weights == "int4" then
  return sub2<T>(lop3<0xea>(word >> 4 * r, 0x000f000f, MAGIC),
                 ${p.zeros and "add2<T>(MAGIC, less)" or "MAGIC + 0x00080008"});
%   elseif p.weights == "int8" then
  const u32 level = sub2<T>(lop3<0xea>(word >> 8 * r, 0x007f007f, MAGIC), lop3<0xea>(word >> 8 * r, 0x00800080, MAGIC));
  return ${p.zeros and "sub2<T>(level, less)" or "level"};
%   elseif p.weights == "fp8" then
  return widen_e4m3<T>(word >> code_position(r, 0));
%   else
  // Exponent and mantissa go where T's meet, subnormals and all; a power of two makes up for the other bias.
  const u32 codes = word >> 4 * r, size = (codes & 0x00070007) << (same<T, bf16> ? 6 : 9);
  return mul2<T>(lop3<0xea>(codes << 12, PAIR_OF_SIGNS, size), same<T, bf16> ? 0x7e807e80 : 0x74007400);
%   end
}

% end
% if is_float and layout.bits == layout.operand_bits or layout.operand_bits == 8 then
%   local unit = p.weights == "int4" and not p.zeros and "0x1p-4f" or p.weights == "mxfp4" and "0.5f" or 1
constexpr float UNIT = ${unit};  // what an operand of 1 stands for

template <bool SCALED>
DEV u32 dequantise(u32 word, int r, float, float) {
%   if p.weights == "int4" then
  return ${p.zeros and "word >> 4 * r & 0x0f0f0f0f" or "(word << 4 * (1 - r) & 0xf0f0f0f0) ^ 0x80808080"};
%   elseif p.weights == "mxfp4" then
  const u32 codes = word >> 16 * r, sizes = codes & 0x7777;
  return prmt(prmt(0x03020100, 0x0c080604, sizes), prmt(0xfdfeff00, 0xf4f8fafc, sizes), codes >> 1 & 0x4444 | 0x3210);
%   else
  return word;
%   end
}
% elseif not is_half then
constexpr float UNIT = 1;

template <bool SCALED>
DEV u32 dequantise(u32 word, int r, float scale, float zero) {
%   if is_float then
  return __float_as_uint(to_float<${p.weights}>(word >> 16 * r));
%   else
  const float level = to_float<f16>(levels<f16>(word, r, 0))${p.zeros and " - zero" or ""};
  return __float_as_uint(SCALED ? level * scale : level);
%   end
}
% else
constexpr float UNIT = 1;

DEV u32 both(float value) { return pack<Operand>(value, value); }

// A weight is rounded once. Only the lines that use `word` run for each register: the rest is shared by a span.
template <bool SCALED>
DEV u32 dequantise(u32 word, int r, float scale, float zero) {
%   if p.zeros then
  const float whole = rintf(fminf(fmaxf(zero, -128), 128)), fraction = whole - zero;
%   else
  const float whole = 0, fraction = -0.0f;
%   end
  const u32 level = levels<Operand>(word, r, both(whole));
  if (!SCALED) return ${p.zeros and "add2<Operand>(level, both(fraction))" or "level"};
  const float offset = ${p.zeros and "fraction * scale" or "fraction"};
%   if layout.scale_type == layout.operand or layout.scale_type == "e8m0" and layout.operand == "bf16" then
  return fma2<Operand>(level, both(scale), both(offset));
%   elseif layout.operand == "bf16" then
  const float rest = scale - to_float<bf16>(both(scale));  // two bf16 make up the scale
  return fma2<bf16>(level, both(scale), fma2<bf16>(level, both(rest), both(offset)));
%   else
  const float2 wide = unpack<f16>(level);  // f16 may not reach the scale
  return pack<f16>(fmaf(wide.x, scale, offset), fmaf(wide.y, scale, offset));
%   end
}
% end
