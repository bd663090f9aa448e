% -- The dequantiser: a panel's codes and scales as vectors.
% include("linear/layout.h")
% local format = p.weights

typedef struct {
  vec scale, zero;
} Scaling;

PRIMITIVE Scaling scaling_of(const char *panel, int64_t group) {
  Scaling scaling = {vec_splat(1), vec_splat(${layout.zero or 0})};
  const Scale *at = (const Scale *)(panel + scales_at(group));
% if layout.is_scaled then
  scaling.scale = load_${layout.scale_types[1]}(at, LANES)${({fp8 = " * 256", mxfp4 = " * 0.5f"})[format] or ""};
% end
% if p.zeros then
  scaling.zero = load_${p.scale_dtype}(at + LANES, LANES);
% end
  (void)at;
  return scaling;
}
% if layout.lane_depth >= 4 then

// Four k of each column, a byte each, from k = 4 * step on.
PRIMITIVE ivec bytes_at(const char *codes, int step) {
%   if format == "int8" then
  return ((const ivec *)codes)[step];
%   else
  const ivec nibbles = (ivec)(((const uvec *)codes)[step / 2] >> step % 2 * 4) & 0x0f0f0f0f;
%     if format == "mxfp4" then
  const bvec doubled = {${("0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12"):rep(target.lanes // 4, ", ")}};
  return bytes_lookup((ivec)(doubled + ${layout.offset}), nibbles);
%     else
  return nibbles;
%     end
%   end
}
% end
% if layout.engine == "integer" then

// What a tile multiplies in one step.
PRIMITIVE ivec operand_at(const char *codes, int step) {
%   if layout.step_depth == 2 then
  const pvec bytes = (pvec)bytes_at(codes, step / 2);
  return (ivec)(step % 2 ? (pvec)((unsigned_pvec)bytes >> 8) : bytes & 255);
%   else
  return bytes_at(codes, step);
%   end
}
% else

PRIMITIVE vec weight_at(const char *codes, int step, Scaling scaling) {
  (void)scaling;
%   if format == "f32" then
  return ((const vec *)codes)[step];
%   elseif format == "f16" then
  return vec_from_f16(((const hvec *)codes)[step]);
%   elseif format == "bf16" then
  const uvec pairs = ((const uvec *)codes)[step / 2];
  return (vec)(step % 2 ? pairs & 0xffff0000 : pairs << 16);
%   elseif format == "fp8" then
  return load_e4m3_over_256(codes + step * LANES) * scaling.scale;
%   else
%     if format == "int4" then
  const vec code = vec_from_ivec((ivec)(((const uvec *)codes)[step / 8] >> (step % 4 * 8 + step % 8 / 4 * 4) & 15));
%     else
  const vec code = vec_from_ivec((ivec)((uvec)bytes_at(codes, step / 4) << (24 - step % 4 * 8)) >> 24);
%     end
%     if format == "int4" and not p.zeros and target.has_fma then
  return vec_fma(code, scaling.scale, scaling.scale * -8);
%     else
  return ${(p.zeros or format == "int4") and "(code - scaling.zero)" or "code"} * scaling.scale;
%     end
%   end
}

// What a tile multiplies in one step: a weight in each lane, or a pair of them in bf16.
PRIMITIVE vec operand_at(const char *codes, int step, Scaling scaling) {
%   if layout.engine == "f32" then
  return weight_at(codes, step, scaling);
%   elseif format == "bf16" then
  return (void)scaling, ((const vec *)codes)[step];
%   else
  return bf16_pairs(weight_at(codes, 2 * step, scaling), weight_at(codes, 2 * step + 1, scaling));
%   end
}
% end
