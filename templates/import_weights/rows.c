% -- The formats that already have a row for each output. A task is a row.
% include("lib/elements.h")
% local S = source.keys.scale_dtype
enum { GROUP = ${source.group}, CODE_BYTES = GROUP * ${source.bits} / 8 };

static ks_work plan(const ks_call *call) {
  const int64_t rows = ${source.rows} * ${size.n};
  (void)call;
  return (ks_work){.phases = 1, .tasks = {rows}, .most_threads = parts(rows * ${size.k}, 65536)};
}

% if p.format == "q4_0" then
// Stored byte i holds elements i and i + 16, so two bytes hold a pair from each half of the block.
PRIMITIVE void import_codes(uint8_t *to, const uint8_t *from) {
  typedef uint16_t Pairs __attribute__((vector_size(16), aligned(1)));
  typedef uint8_t Half __attribute__((vector_size(8), aligned(1)));
  for (int half = 0; half < 2; half++) {
    const Pairs pairs = *(const Pairs *)from >> 4 * half & 0x0f0f;
    ((Half *)to)[half] = __builtin_convertvector(pairs | pairs >> 4, Half);
  }
}
% elseif p.format == "q8_0" then
PRIMITIVE void import_codes(uint8_t *to, const uint8_t *from) { __builtin_memcpy(to, from, CODE_BYTES); }
% end

static void import_row(const ks_call *call, int64_t row) {
  const int64_t k = ${size.k};
  uint8_t *codes = ks_row(&call->view[ARG_CODES], row);
  ${S} *scales = ks_row(&call->view[ARG_SCALES], row);
% if source.family == "blocks" then
  const uint8_t *block = ks_row(&call->view[ARG_BLOCKS], row);
  for (int64_t group = 0; group < k / GROUP; group++, block += sizeof *scales + CODE_BYTES) {
    __builtin_memcpy(scales + group, block, sizeof *scales);
    import_codes(codes + group * CODE_BYTES, block + sizeof *scales);
  }
% else
  __builtin_memcpy(codes, ks_row(&call->view[ARG_WEIGHT], row), k);
  __builtin_memcpy(scales, ks_row(&call->view[ARG_WEIGHT_SCALE_INV], row / GROUP), parts(k, GROUP) * sizeof *scales);
% end
}

static const char *run(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  (void)phase, (void)local;
  for (int64_t row = begin; row < end; row++) import_row(call, row);
  return NULL;
}
