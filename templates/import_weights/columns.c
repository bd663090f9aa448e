% -- GPTQ and AWQ, which have a column for each output, and codes packed into words. Phase 0 sorts k by group, and in
% -- phase 1 a task transposes a strip of columns.
% include("lib/elements.h")
% local S = source.keys.scale_dtype
enum {
  BITS = ${source.bits},
  IN_WORD = 32 / BITS,
  MASK = (1 << BITS) - 1,
  MIDDLE = 1 << (BITS - 1),
  GROUP = ${source.group}
};
enum { STRIP = 128, PIECE = 16 };  // columns, and words of each, that stay in the first cache level

typedef uint32_t Eight __attribute__((vector_size(32)));  // a word for each of eight columns

PRIMITIVE char *row_of(ks_view view, int64_t row) { return view.data + row * view.stride[0]; }

static ks_work plan(const ks_call *call) {
  const int64_t n = ${source.rows} * ${size.n}, k = ${size.k};
  (void)call;
  return (ks_work){
      .phases = 2,
      .tasks = {1, parts(n, STRIP)},
      .local = ${p.reordered and "parts(k, GROUP) * sizeof(int32_t)" or 0},
      .most_threads = parts(n * k, 65536),
  };
}
% if p.reordered then

static const char *sort_by_group(const ks_call *call, int32_t *counts) {
  const int64_t k = ${size.k}, groups = parts(k, GROUP);
  int32_t *order = (int32_t *)call->view[ARG_ORDER].data;
  __builtin_memset(counts, 0, groups * sizeof *counts);
  for (int32_t i = 0; i < k; i++) {
    const int64_t group = ks_index(&call->view[ARG_G_IDX], i);
    if (group < 0 || group >= groups) return "g_idx holds an index that is not a group";
    if (counts[group] == least(GROUP, k - group * GROUP))
      return "g_idx puts more of k in one group than the group holds";
    order[group * GROUP + counts[group]++] = i;
  }
  return NULL;
}
% end

// Gives eight columns, or the `columns` that remain, the word that holds their codes from `first` on.
PRIMITIVE void import_word(const ks_call *call, int64_t column, int64_t columns, int64_t first, int64_t count) {
  const ks_view from = call->view[ARG_QWEIGHT], to = call->view[ARG_CODES];
  Eight words = {0};
% if p.format == "awq" then
#pragma GCC unroll 8
  for (int i = 0; i < count; i++) {
    const Eight stored = (Eight){0} + ((const uint32_t *)row_of(from, first + i))[column / 8];
    words |= (stored >> (Eight){0, 16, 4, 20, 8, 24, 12, 28} & MASK) << i * BITS;
  }
% elseif p.reordered then
#pragma GCC unroll 8
  for (int i = 0; i < count; i++) {
    const uint32_t place = ((const uint32_t *)call->view[ARG_ORDER].data)[first + i];
    Eight stored = {0};
    __builtin_memcpy(&stored, row_of(from, place / IN_WORD) + 4 * column, 4 * columns);
    words |= (stored >> place % IN_WORD * BITS & MASK) << i * BITS;
  }
% else
  __builtin_memcpy(&words, row_of(from, first / IN_WORD) + 4 * column, 4 * columns);
  words &= UINT32_MAX >> (32 - count * BITS);
% end
% if source.bits == 8 then
  words ^= 0x80808080;  // linear's int8 codes are signed
% end
#pragma GCC unroll 8
  for (int i = 0; i < columns; i++)
    __builtin_memcpy(row_of(to, column + i) + first / IN_WORD * 4, &(uint32_t){words[i]}, parts(count * BITS, 8));
}

static void import_codes(const ks_call *call, int64_t begin, int64_t end) {
  const int64_t k = ${size.k};
  for (int64_t piece = 0; piece < k; piece += PIECE * IN_WORD)
    for (int64_t column = begin; column < end; column += 8)
      for (int64_t first = piece; first < least(piece + PIECE * IN_WORD, k); first += IN_WORD) {
        if (column + 8 <= end && first + IN_WORD <= k)
          import_word(call, column, 8, first, IN_WORD);
        else
          import_word(call, column, least(8, end - column), first, least(IN_WORD, k - first));
      }
}

static const char *import_scaling(const ks_call *call, int64_t begin, int64_t end) {
  for (int64_t group = 0; group < parts(${size.k}, GROUP); group++) {
    const ${S} *scales = ks_row(&call->view[ARG_QSCALES], group);
    const uint32_t *zeros = ks_row(&call->view[ARG_QZEROS], group);
    for (uint64_t column = begin; column < (uint64_t)end; column++) {
      const int place = ${p.format == "awq" and "column % 8 / 2 + column % 2 * 4" or "column % IN_WORD"};
      const int zero = ((zeros[column / IN_WORD] >> place * BITS) + ${source.zero_excess}) & MASK;
      ((${S} *)row_of(call->view[ARG_SCALES], column))[group] = scales[column];
% if source.keys.zeros then
      ((${S} *)row_of(call->view[ARG_ZEROS], column))[group] =
          vec_to_${S}(vec_splat(zero${source.bits == 8 and " - MIDDLE" or ""}))[0];
% else
      if (zero != MIDDLE) return "qzeros is not symmetric, so it needs zeros=1";
% end
    }
  }
  return NULL;
}

static const char *run(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  (void)local;
  if (phase == 0) return ${p.reordered and "sort_by_group(call, (int32_t *)local)" or "NULL"};
  for (int64_t first = begin * STRIP; first < end * STRIP; first += STRIP) {
    const int64_t stop = least(first + STRIP, ${source.rows} * ${size.n});
    const char *fault = import_scaling(call, first, stop);
    if (fault) return fault;
    import_codes(call, first, stop);
  }
  return NULL;
}
