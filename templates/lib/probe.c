% -- The ceilings: loops that do nothing but read, or multiply. Each returns how many bytes or operations that was.
% include("lib/vector.h")
% local chains = target.registers - 4

#ifndef VECTOR_CONSTRAINT
#ifdef __x86_64__
#define VECTOR_CONSTRAINT "v"
#else
#define VECTOR_CONSTRAINT "w"
#endif
#endif

// Keeps a value from being computed once outside the loop, or not at all.
#define OPAQUE(value) __asm__ volatile("" : "+" VECTOR_CONSTRAINT(value))

// One stream does not keep enough misses in flight, and how many is best differs between machines.
% for _, streams in ipairs {1, 2, 4, 8} do
double ks_read_${streams}(const char *data, int64_t bytes) {
  const int64_t length = bytes / ${streams} / 4096 * 4096 - 192;
  ivec seen = {0};
  for (int64_t at = 0; at < length; at += 64) {
%   for stream = 0, streams - 1 do
    __builtin_prefetch(data + ${stream} * length + at + ${4096 // streams});
#pragma GCC unroll 4
    for (int part = 0; part < 64; part += sizeof seen) seen |= *(const ivec *)(data + ${stream} * length + at + part);
%   end
  }
  OPAQUE(seen);
  return (double)length * ${streams};
}
% end

% local function loop(sum, operand, step, products)
%   return {sum = sum, operand = operand, step = step, products = products}
% end
% local units = {f32 = loop("vec", "vec", "vec_fma(a, b, %s)", 1), int8 = loop("ivec", "ivec", "dot_step(%s, a, b)", 4)}
% units.bf16 = target.has_bf16_dot and loop("vec", "vec", "bf16_dot_step(a, b, %s)", 2) or units.f32
% if target.dot.has_pairs then
%   units.int8 = loop("ivec", "ivec", "wide_dot_step(%s, a, b)", 2)
%   units.int4 = loop("pvec", "ivec", "pairs_step(%s, a, b)", 4)
% elseif target.dot.has_squares then
%   units.int8 = loop("ivec", "ivec", "square_step(%s, a, b)", 8)
% end
% units.int4 = units.int4 or units.int8
% for name, unit in pairs(target.has_matrix and {f32 = units.f32} or units) do
double ks_peak_${name}(const char *unused, int64_t rounds) {
  (void)unused;
  ${unit.operand} a = {0}, b = {0};
  OPAQUE(a);
%   for i = 1, chains - 1 do
  ${unit.sum} sum${i} = {0};
%   end
  for (int64_t round = 0; round < rounds; round++) {
%   for i = 1, chains - 1 do
    OPAQUE(b);
    sum${i} = ${unit.step:format("sum" .. i)};
%   end
  }
%   for i = 1, chains - 1 do
  OPAQUE(sum${i});
%   end
  return 2.0 * ${unit.products * (chains - 1)} * LANES * (double)rounds;
}
% end
% for _, name in ipairs(target.has_matrix and {"bf16", "int8", "int4"} or {}) do

double ks_peak_${name}(const char *unused, int64_t rounds) {
  (void)unused;
  matrix_begin(64);
  for (int64_t round = 0; round < rounds / 8; round++) {
%   for sums = 0, 3 do
    MATRIX_DOT_${name == "bf16" and "BF16" or "INT8"}(${sums}, ${4 + sums // 2}, ${6 + sums % 2});
%   end
  }
  matrix_end();
  return 2.0 * 4 * 16 * 16 * ${name == "bf16" and 32 or 64} * (double)(rounds / 8);
}
% end
