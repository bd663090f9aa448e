% -- Phase 0 packs x. In phase 1 a task is a band of rows by a few strips of VECTORS panels: it sums them a run of k at
% -- a time, then applies the epilogue. Every variant adds in the order of k, so all give the same bits.
% include("linear/block.h")

enum { ROWS = ${rows}, UNIT = ${p.gated and vectors % 2 == 1 and 2 or 1} * VECTORS };  // a task's panels come in whole units

% local fewest, most_rows = 1, rows
% if p.m then
%   local tiles = (p.m + rows - 1) // rows
%   fewest, most_rows = p.m // tiles, (p.m + tiles - 1) // tiles
% end
% for height = fewest, most_rows do
% include(layout.engine == "integer" and "linear/integer_tile.c" or "linear/float_tile.c", {height = height})

% end
static void (*const tiles[ROWS + 1])(const ks_call *, const Block *) = {
% for height = fewest, most_rows do
    [${height}] = tile_${height},
% end
};

typedef struct {
  vec *first;
  int64_t strip_step;
} Sums;

PRIMITIVE vec sum_at(Sums sums, uint64_t panel) { return sums.first[panel / VECTORS * sums.strip_step + panel % VECTORS]; }

% include("linear/epilogue.h")

// Rows are dealt evenly to tiles, tiles to bands, and units to blocks, so that none is left with a small remainder.
typedef struct {
  int64_t m, tiles, bands, units, blocks, depth, threads, sums_bytes;
} Division;

PRIMITIVE Division divide(const ks_call *call) {
  const Shape s = shape_of(call);
  Division d = {.m = ${size.m}, .units = parts(s.panels, UNIT), .depth = least(round_up(call->knob[KNOB_DEPTH], SPAN), s.depth)};
  d.tiles = parts(d.m, ROWS);
  d.bands = parts(d.tiles, call->knob[KNOB_BAND]);
  d.blocks = parts(d.units, call->knob[KNOB_STRIPS]);
  d.sums_bytes = least(d.tiles, call->knob[KNOB_BAND]) * ROWS * least(d.units, call->knob[KNOB_STRIPS]) * UNIT * sizeof(vec);
  d.threads = least(call->threads, parts(parts(s.panels * s.panel_bytes, 1024) * parts(d.m, 4), 48));
  const int64_t wanted = d.threads > 1 ? 4 * d.threads : 1;
  if (d.bands * d.blocks < wanted) d.blocks = least(d.units, parts(wanted, d.bands));
  if (d.bands * d.blocks < wanted) d.bands = least(d.tiles, parts(wanted, d.blocks));
  return d;
}

static ks_work plan(const ks_call *call) {
  const Shape s = shape_of(call);
  const Division d = divide(call);
  return (ks_work){
      .phases = 2,
      .tasks = {least(d.m, parts(d.m * s.k, 4096)), d.blocks * d.bands},
      .scratch = d.m * row_bytes(s),
      .local = d.sums_bytes${staged and " + d.depth * VECTORS * STEP_BYTES" or ""}${p.reordered and " + s.k * sizeof(" .. p.dtype .. ")" or ""},
      .most_threads = d.threads,
  };
}

// Aims a block at a strip and a run of k. A strip that runs past the last panel repeats it.
PRIMITIVE void aim(const ks_call *call, Block *block, int64_t first_panel, int64_t begin, int64_t depth) {
  const Shape s = shape_of(call);
  block->begin = begin;
  block->end = least(begin + depth, s.depth);
  for (int v = 0; v < VECTORS; v++) {
    const char *panel = call->packed + least(first_panel + v, s.panels - 1) * s.panel_bytes;
    block->codes[v] = panel + code_bytes(begin);
    block->scales[v] = panel + s.scales_at;
  }
}

PRIMITIVE void fetch_scales(const Block *block) {
  const int64_t from = block->begin / GROUP_STRIDE * SCALING_BYTES, to = parts(block->end, GROUP_STRIDE) * SCALING_BYTES;
  for (int64_t at = from; at < to; at += 64)
    for (int v = 0; v < VECTORS; v++) __builtin_prefetch(block->scales[v] + at);
}

static void multiply(const ks_call *call, const Division *d, int64_t task, char *local) {
  const Shape s = shape_of(call);
  const int64_t band = task % d->bands, first_tile = d->tiles * band / d->bands;
  const int64_t tile_count = d->tiles * (band + 1) / d->bands - first_tile;
  const int64_t first_row = d->m * first_tile / d->tiles, rows = d->m * (first_tile + tile_count) / d->tiles - first_row;
  const int64_t first_panel = d->units * (task / d->bands) / d->blocks * UNIT;
  const int64_t end_panel = least(d->units * (task / d->bands + 1) / d->blocks * UNIT, s.panels);
  const int64_t height = rows / tile_count, taller = rows % tile_count;
  const Sums sums = {(vec *)local, rows * VECTORS};
  __builtin_memset(sums.first, 0, parts(end_panel - first_panel, VECTORS) * sums.strip_step * sizeof(vec));

  Block block = {.pace = parts(code_bytes(CHUNK), tile_count)}, next;
  for (int64_t begin = 0; begin < s.depth; begin += d->depth) {
    block.sums = sums.first;
    for (int64_t panel = first_panel; panel < end_panel; panel += VECTORS) {
      aim(call, &block, panel, begin, d->depth);
      if (panel + VECTORS < end_panel)
        aim(call, &next, panel + VECTORS, begin, d->depth);
      else if (block.end < s.depth)
        aim(call, &next, first_panel, block.end, d->depth);
      else
        aim(call, &next, band + 1 < d->bands ? first_panel : end_panel, 0, d->depth);
% if prefetch then
      fetch_scales(&next);
% end
% if staged then
      stage(&block, local + d->sums_bytes);
% end
      block.x = call->scratch + first_row * row_bytes(s);
      block.ahead = next.codes[0];
      for (int64_t tile = 0; tile < tile_count; tile++) {
        const int64_t tall = height + (tile < taller);
        tiles[tall](call, &block);
        block.x += tall * row_bytes(s);
        block.sums += tall * VECTORS;
        block.ahead += (block.end - begin) / CHUNK * block.pace;
      }
    }
  }
  for (int64_t row = 0; row < rows; row++)
    finish_row(call, first_row + row, first_panel, end_panel - first_panel, (Sums){sums.first + row * VECTORS, sums.strip_step});
}

static const char *run(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  const Shape s = shape_of(call);
  if (phase == 0) {
    const int64_t m = ${size.m}, tasks = least(m, parts(m * s.k, 4096));
    for (int64_t row = m * begin / tasks; row < m * end / tasks; row++)
      pack_row(call, ks_row(&call->view[ARG_X], row), call->scratch + row * row_bytes(s), (void *)local);
  } else {
    const Division d = divide(call);
    for (int64_t task = begin; task < end; task++) multiply(call, &d, task, local);
  }
  return NULL;
}
