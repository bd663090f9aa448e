% -- Many queries share a copy of one head of a block, laid out for outer products.
% include("lib/transpose.h")
% local cells = require("lib.tile").cells
% local multiply = in_pairs and "bf16_dot_step" or "vec_fma"

enum { VECTORS = ${vectors}, PANEL = VECTORS * LANES };
// A lane holds STEP elements of a sum's operand: one f32, or a pair of bf16.
enum { STEP = ${in_pairs and 2 or 1}, DEPTH = (HEAD_DIM + STEP - 1) / STEP };

typedef struct {
  vec keys[KEYS / PANEL][(DEPTH + LANES - 1) / LANES * LANES][VECTORS];  // a lane is a key
  vec values[(V_VECTORS + VECTORS - 1) / VECTORS][KEYS / STEP][VECTORS];
} Stage;

PRIMITIVE vec key_operand(const char *key, int i) {
% if in_pairs then
  vec pairs = {0};
  const int64_t left = HEAD_DIM * sizeof(bf16) - i * sizeof pairs;
  if (left >= (int64_t)sizeof pairs) return load_f32((const f32 *)key + i * LANES, LANES);
  copy_few(&pairs, key + i * sizeof pairs, HEAD_DIM * sizeof(bf16) % sizeof pairs);
  return pairs;
% else
  return operand(key, i & -2, i & 1, HEAD_DIM);
% end
}

PRIMITIVE vec value_operand(const char *const *values, int i) {
  const uvec first = (uvec)operand(values[0], i & -2, i & 1, V_DIM);
  return (vec)${in_pairs and "(first >> 16 | (uvec)operand(values[1], i & -2, i & 1, V_DIM))" or "first"};
}

static void fill_stage(Stage *stage, const Block *block, Span wanted) {
  for (int key = wanted.first & -PANEL; key < round_up(wanted.end, PANEL); key += LANES)
#pragma GCC unroll 2
    for (int i = 0; i < parts(DEPTH, LANES); i++) {
      vec square[LANES];
#pragma GCC unroll 16
      for (int j = 0; j < LANES; j++) square[j] = key_operand(block->k[key + j], i);
      transpose(square);
#pragma GCC unroll 16
      for (int j = 0; j < LANES; j++) stage->keys[key / PANEL][i * LANES + j][key % PANEL / LANES] = square[j];
    }
  for (int j = wanted.first / STEP; j * STEP < wanted.end; j++)
#pragma GCC unroll 8
    for (int i = 0; i < V_VECTORS; i++)
      stage->values[i / VECTORS][j][i % VECTORS] = value_operand(&block->v[j * STEP], i);
}

static void score_tile(const Row *rows, const vec (*keys)[VECTORS], vec *products) {
% for r, v in cells(height, vectors) do
  vec sum${r}_${v} = {0};
% end
#pragma GCC unroll 4
  for (int64_t i = 0; i < DEPTH; i++)
% local function query(r) return ("((const float *)rows[%d].q)[i]"):format(r) end
% local function key(v) return ("keys[i][%d]"):format(v) end
    % include("lib/outer_product.c", {row = query, column = key, multiply = multiply})
% for r, v in cells(height, vectors) do
  products[${r} * KEYS / LANES + ${v}] = sum${r}_${v};
% end
}

static void value_tile(Row *rows, const Stage *stage, const float *weights, int64_t first, int64_t end) {
% local function value(v) return ("stage->values[at / VECTORS][j][%d]"):format(v) end
% local words = {value = value, each_pass = false, block_length = "KEYS", multiply = multiply}
  % include("lib/attention/value_tile.c", words)
}

// The keys that only some rows of a tile see. A weight of 0 would not do for the others: a value may be NaN.
static void add_singly(Row *row, const Stage *stage, const void *weights, int64_t first, int64_t end) {
  for (int64_t j = first; j < end; j++)
    for (int i = 0; i < V_VECTORS; i++) {
      const vec *staged = &stage->values[i / VECTORS][j / STEP][i % VECTORS];
% if in_pairs then
      const vec value = load_two_bf16((const bf16 *)staged, 2 * LANES).half[j % 2];
      const vec weight = (vec)((uvec)ivec_splat(((const bf16 *)weights)[j]) << 16);
% else
      const vec value = *staged, weight = vec_splat(((const float *)weights)[j]);
% end
      row->sums.values[i] = vec_fma(value, weight, row->sums.values[i]);
    }
}

static void attend_tile(const ks_call *call, Row *rows, const Stage *stage, int64_t first_key) {
  const Span top = within(rows[0].keys, first_key, KEYS), bottom = within(rows[HEIGHT - 1].keys, first_key, KEYS);
  if (top.first >= bottom.end) return;
  vec products[HEIGHT][KEYS / LANES];
  for (int64_t panel = top.first / PANEL; panel * PANEL < bottom.end; panel++)
    score_tile(rows, stage->keys[panel], &products[0][panel * VECTORS]);
  soften(call, rows, HEIGHT, *products, first_key, KEYS, STEP == 2);

  const int64_t first = round_up(bottom.first, STEP), end = most(first, top.end / STEP * STEP);  // every row sees these
  for (int r = 0; r < HEIGHT && top.first < first; r++) {
    const Span seen = within(rows[r].keys, first_key, KEYS);
    add_singly(&rows[r], stage, products[r], seen.first, least(first, seen.end));
  }
  value_tile(rows, stage, (const float *)products, first / STEP, end / STEP);
  for (int r = 0; r < HEIGHT && end < bottom.end; r++)
    add_singly(&rows[r], stage, products[r], end, within(rows[r].keys, first_key, KEYS).end);
}

static void attend_staged(const ks_call *call, const Job *job, Row *rows, Stage *stage, const Block *block,
                          Ahead *ahead) {
  fill_stage(stage, block, within(job->keys, block->first, KEYS));
  for (int64_t row = 0; row < job->rows; row += HEIGHT) {
    fetch(ahead, 1, HEIGHT * KEYS * (K_VECTORS + V_VECTORS));
    attend_tile(call, rows + row, stage, block->first);
  }
}
