% local source = require("import_weights.sources")(p)
enum { BITS = ${source.bits}, GROUP = ${source.group} };

% if source.family == "words" then
enum { IN_WORD = 32 / BITS, SIGNED = BITS == 8 ? 128 : 0 };

static int field(double word, int64_t place) {
  return (int)((uint32_t)(int64_t)word >> place * BITS) & ((1 << BITS) - 1);
}

// Where in its word an output's field lies.
static __attribute__((unused)) int64_t place_of(int64_t row) {
%   if p.format == "awq" then
  static const int held[] = {0, 2, 4, 6, 1, 3, 5, 7};
  int place = 0;
  while (held[place] != row % 8) place++;
  return place;
%   else
  return row % IN_WORD;
%   end
}

static double code_of(const ks_call *call, int64_t row, int64_t i) {
%   if p.format == "awq" then
  return field(qweight_at(call, i, row / 8), place_of(row));
%   else
  return field(qweight_at(call, i / IN_WORD, row), i % IN_WORD) - SIGNED;
%   end
}

static double scale_of(const ks_call *call, int64_t row, int64_t group) { return qscales_at(call, group, row); }
% elseif source.family == "blocks" then
enum { BLOCK_BYTES = 2 + GROUP * BITS / 8 };

static double code_of(const ks_call *call, int64_t row, int64_t i) {
  const int64_t first = i / GROUP * BLOCK_BYTES + 2;
%   if p.format == "q4_0" then
  return (int)blocks_at(call, row, first + i % 16) >> (i % GROUP < 16 ? 0 : 4) & 15;
%   else
  return read_i8(element(call, ARG_BLOCKS, row, first + i % GROUP));
%   end
}

static double scale_of(const ks_call *call, int64_t row, int64_t group) {
  return read_f16(
      &(uint16_t){blocks_at(call, row, group * BLOCK_BYTES) + 256 * blocks_at(call, row, group * BLOCK_BYTES + 1)});
}
% else
static double code_of(const ks_call *call, int64_t row, int64_t i) { return weight_at(call, row, i); }
static double scale_of(const ks_call *call, int64_t row, int64_t group) {
  return weight_scale_inv_at(call, row / GROUP, group);
}
% end

static void reference(const ks_call *call, ks_oracle *oracle) {
  const int64_t rows = ${source.rows} * ${size.n}, k = ${size.k}, groups = (k + GROUP - 1) / GROUP;
  int64_t *order = calloc(k, sizeof *order), count = 0;
  for (int64_t group = 0; group < groups; group++)
    for (int64_t i = 0; i < k; i++)
      if (${p.reordered and "g_idx_at(call, 0, i)" or "i / GROUP"} == group) order[count++] = i;
% if p.reordered then
  for (int64_t i = 0; i < k; i++) expect_order(call, oracle, 0, i, (double)order[i], 0);
% end
  for (int64_t row = 0; row < rows; row++) {
    if (!sampled(oracle, row, rows)) continue;
    for (int64_t group = 0; group < groups; group++) {
      expect_scales(call, oracle, row, group, scale_of(call, row, group), 0);
% if source.keys.zeros then
      const int zero =
          (field(qzeros_at(call, group, row / IN_WORD), place_of(row)) + ${source.zero_excess}) % (1 << BITS);
      expect_zeros(call, oracle, row, group, zero - SIGNED, 0);
% end
    }
% if source.bits == 4 then
    for (int64_t i = 0; i < k; i += 2)
      expect_codes(call, oracle, row, i / 2,
                   code_of(call, row, order[i]) + (i + 1 < k ? 16 * code_of(call, row, order[i + 1]) : 0), 0);
% else
    for (int64_t i = 0; i < k; i++) expect_codes(call, oracle, row, i, code_of(call, row, order[i]), 0);
% end
  }
  free(order);
}
