% -- linear's product, run on each expert's batch. A task of w1 is a block of one expert's columns. A task of w2 is a
% -- block of y's columns, and takes the experts in turn: so each output is summed by one thread, in one order.
% include("moe/packed.h")
% include("moe/batches.h")
% include("linear/product.h", require("moe.as_linear")(p, size, layout))

enum { SORT, PACK_X, MULTIPLY_UP, PACK_MIDDLE, MULTIPLY_DOWN, PHASES };
enum { SHARED_BATCHES = ${p.shared > 0 and 1 or 0}, ROWS_A_TASK = 4 };

// How many blocks the columns come in. It is settled before the ids are read.
typedef struct {
  int64_t threads, up, shared_up, down;
} Blocks;

PRIMITIVE int64_t block_count(const ks_call *call, int64_t expert, Direction direction, int64_t wanted) {
  const int64_t units = parts(matrix_shape(call, expert, direction).panels, UNIT);
  return least(units, round_up(parts(units, call->knob[KNOB_STRIPS]), wanted));
}

PRIMITIVE Blocks blocks_of(const ks_call *call) {
  const int64_t threads = least(call->threads, parts(most_rows(call) * parts(expert_bytes(call, 0), 1024), 96));
  const int64_t wanted = threads > 1 ? call->knob[KNOB_TASKS] * threads : 1;
  return (Blocks){
      .threads = threads,
      .up = block_count(call, 0, UP, parts(wanted, least(${size.top_k}, ${size.experts}))),
      .shared_up = SHARED_BATCHES ? block_count(call, ${size.experts}, UP, wanted) : 0,
      .down = block_count(call, 0, DOWN, wanted),
  };
}

// No batch needs more than one of all the rows would.
PRIMITIVE int64_t product_bytes(const ks_call *call) {
  int64_t bytes = 0;
  for (int i = 0; i < 2 + 2 * SHARED_BATCHES; i++) {
    const ks_call matrix = matrix_call(call, i / 2 * ${size.experts}, i % 2);
    bytes = most(bytes, divide(&matrix, most_rows(call), 1).local_bytes);
  }
  return bytes;
}

static ks_work plan(const ks_call *call) {
  const Shape down = matrix_shape(call, 0, DOWN);
  const Blocks blocks = blocks_of(call);
  const int64_t tokens = ${size.tokens}, batches = least(tokens * ${size.top_k}, ${size.experts});
  return (ks_work){
      .phases = PHASES,
      .tasks = {1, tokens, blocks.shared_up + batches * blocks.up, parts(most_rows(call), ROWS_A_TASK), blocks.down},
      .scratch = (intptr_t)lay_out(call, 0).packed + packed_x_bytes(down, most_rows(call) + ROW_STEP),
      .local = product_bytes(call) + tokens * parts(parts(down.panels, UNIT), blocks.down) * UNIT * sizeof(vec),
      .most_threads = blocks.threads,
  };
}

// Packs each token once, and copies that to its other rows.
static void pack_x(const ks_call *call, const Scratch *s, int64_t begin, int64_t end) {
  const ks_call matrix = matrix_call(call, 0, UP);
  const int64_t bytes = row_bytes(shape_of(&matrix));
  for (int64_t token = begin; token < end; token++) {
    char *first = NULL;
    for (int64_t j = 0; j < choices_of(call); j++) {
      const int64_t row = s->row_of[token * choices_of(call) + j];
      if (row >= 0 && first) __builtin_memcpy(s->packed + row * bytes, first, bytes);
      if (row >= 0 && !first) pack_row(&matrix, ks_row(&call->view[ARG_X], token), first = s->packed + row * bytes);
    }
  }
}

static void pack_middle(const ks_call *call, const Scratch *s, int64_t begin, int64_t end) {
  for (const Batch *batch = s->batches; batch < s->batches + *s->batch_count && batch->first < end; batch++) {
    if (batch->first + batch->rows <= begin) continue;
    const ks_call matrix = matrix_call(call, batch->expert, DOWN);
    for (int64_t row = most(begin, batch->first); row < least(end, batch->first + batch->rows); row++)
      pack_row(&matrix, s->middle + row * width_of(call), s->packed + row * row_bytes(shape_of(&matrix)));
  }
}

// All of a batch's rows, by one of `blocks` blocks of w1 or, given totals to add to, of w2.
static void multiply_block(const ks_call *call, const Scratch *s, const Batch *batch, int64_t block, int64_t blocks,
                           vec *totals, char *local) {
  const Direction direction = totals ? DOWN : UP;
  const Product product = {matrix_call(call, batch->expert, direction), s, totals};
  const char *x = s->packed + batch->first * row_bytes(shape_of(&product.call));
  const Operands operands = {x, call->packed + matrix_at(call, batch->expert, direction), batch->rows, batch->first};
  Division d = divide(&product.call, batch->rows, 1);
  d.blocks = blocks;
  fetch_start(&product.call, operands.w, &d, block * d.bands);
  multiply(&product.call, &operands, &d, block * d.bands, (block + 1) * d.bands, local);
}

// There are tasks for as many experts as could be in use. Those past the last batch have nothing to do.
static void multiply_up(const ks_call *call, const Scratch *s, int64_t task, char *local) {
  const Blocks blocks = blocks_of(call);
  const int64_t routed = task - blocks.shared_up, batch = SHARED_BATCHES + routed / blocks.up;
  if (routed < 0)
    multiply_block(call, s, s->batches, task, blocks.shared_up, NULL, local);
  else if (batch < *s->batch_count)
    multiply_block(call, s, s->batches + batch, routed % blocks.up, blocks.up, NULL, local);
}

static void multiply_down(const ks_call *call, const Scratch *s, int64_t block, char *local) {
  const Shape shape = matrix_shape(call, 0, DOWN);
  const Division d = {.units = parts(shape.panels, UNIT), .blocks = blocks_of(call).down};
  const Panels panels = panels_of(shape, &d, block);
  vec *totals = (vec *)(local + product_bytes(call));
  __builtin_memset(totals, 0, ${size.tokens} * (panels.end - panels.first) * sizeof(vec));
  for (int64_t i = 0; i < *s->batch_count; i++) multiply_block(call, s, s->batches + i, block, d.blocks, totals, local);
  for (int64_t token = 0; token < ${size.tokens}; token++) {
    ${p.dtype} *y = ks_row(&call->view[ARG_Y], token);
    for (int64_t column = panels.first * LANES; column < panels.end * LANES; column += LANES)
      store_${p.dtype}(y + column, *totals++, ${size.hidden} - column);
  }
}

static const char *run(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  const Scratch s = lay_out(call, (uintptr_t)call->scratch);
  if (phase == SORT) return sort_by_expert(call, &s);
  if (phase == PACK_X) pack_x(call, &s, begin, end);
  if (phase == PACK_MIDDLE) pack_middle(call, &s, begin * ROWS_A_TASK, end * ROWS_A_TASK);
  for (int64_t task = begin; task < end && phase == MULTIPLY_UP; task++) multiply_up(call, &s, task, local);
  for (int64_t task = begin; task < end && phase == MULTIPLY_DOWN; task++) multiply_down(call, &s, task, local);
  return NULL;
}
