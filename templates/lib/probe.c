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
    seen |= ${("*(const ivec *)(data + %d * length + at + %%d)"):format(stream):rep(16 // target.lanes, " | "):format(0, 4 * target.lanes, 32, 48)};
%   end
  }
  OPAQUE(seen);
  return (double)length * ${streams};
}
% end

% local units = {
%   f32 = {sum = "vec", operand = "vec", step = "vec_fma(a, b, %s)", products = 1},
%   bf16 = target.has_bf16_dot and {sum = "vec", operand = "vec", step = "bf16_dot_step(a, b, %s)", products = 2} or nil,
%   int8 = target.dot.has_pairs and {sum = "ivec", operand = "ivec", step = "wide_dot_step(%s, a, b)", products = 2}
%     or {sum = "ivec", operand = "ivec", step = "dot_step(%s, a, b)", products = 4},
%   int4 = target.dot.has_pairs and {sum = "pvec", operand = "ivec", step = "pairs_step(%s, a, b)", products = 4} or nil,
% }
% units.bf16, units.int4 = units.bf16 or units.f32, units.int4 or units.int8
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
