// A block's tile with mma.sync: all threads fetch chunks STAGES - 1 ahead with cp.async, and all multiply.
// The operands say how they are fetched, and the output what becomes of the totals.
% include("linear/cuda/product.cuh")

enum {
  PANELS = ${panels},  // of A, for each warp
  WARP_B_ROWS = ${width},
  A_WARPS = ${warps},
  B_WARPS = ${across},
  STAGES = ${stages},
  A_ROWS = A_WARPS * PANELS * PANEL,
  B_ROWS = B_WARPS * WARP_B_ROWS,
  THREADS = 32 * A_WARPS * B_WARPS,
};

template <class A, class B, class Output>
DEV void multiply_tile(const A &a, const B &b, const Output &output, Place tile, int2 chunks) {
  const u32 warp = threadIdx.x / 32, a_row = warp % A_WARPS * PANELS * PANEL, b_row = warp / A_WARPS * WARP_B_ROWS;
  const u32 base = first_line();
  const auto b_stage = [&](u32 slot) { return base + slot * (B::BYTES + parts(A::BYTES, LINE) * LINE); };
  const auto a_stage = [&](u32 slot) { return b_stage(slot) + B::BYTES; };
  const auto place = [&](int panel) {
    return Place{tile.batch, tile.a + (int)a_row + panel * PANEL, tile.b + (int)b_row};
  };
  const auto fetch = [&](int chunk, u32 slot, bool with_a) {
    if (chunk < chunks.y) {
      if (with_a) a.template fetch<THREADS>(a_stage(slot), tile.a, chunk);
      b.template fetch<THREADS>(b_stage(slot), tile.b, chunk);
    }
    cp_async_commit();
  };

  let_next_kernel_start();
  if constexpr (A::IS_CONSTANT) {
    UNROLL for (int slot = 0; slot < STAGES - 1; slot++)
      if (chunks.x + slot < chunks.y) a.template fetch<THREADS>(a_stage(slot), tile.a, chunks.x + slot);
  } else {
    a.template prefetch<THREADS>(tile.a, chunks.x);
    b.template prefetch<THREADS>(tile.b, chunks.x);
  }
  UNROLL for (int i = 0; i < PANELS; i++) output.template prefetch<WARP_B_ROWS>(place(i));
  wait_for_previous_kernel();
  NO_UNROLL for (int slot = 0; slot < STAGES - 1; slot++) fetch(chunks.x + slot, slot, !A::IS_CONSTANT);

  Total<A> totals[PANELS][WARP_B_ROWS / 2] = {};
  u32 slot = 0, vacated = STAGES - 1;
  NO_UNROLL for (int chunk = chunks.x; chunk < chunks.y; chunk++) {
    cp_async_wait<STAGES - 2>();
    __syncthreads();  // this chunk has come, and no warp still reads the one before
    fetch(chunk + STAGES - 1, vacated, true);
    typename A::Held held[PANELS];
    const auto read = [&](int i, int step) { a.read(held[i], a_stage(slot), tile, a_row + i * PANEL, chunk, step); };
    multiply_chunk<B>(totals, a, held, read, b_stage(slot), b_row);
    vacated = slot, slot = slot + 1 == STAGES ? 0 : slot + 1;
  }
  UNROLL for (int i = 0; i < PANELS; i++) output.template finish<WARP_B_ROWS / 2>(totals[i], place(i));
}
