// Hopper's tiles, for all but the fewest rows of x.
% include("linear/cuda/wgmma.cuh")
% include("linear/cuda/operands.cuh")
% include("linear/cuda/epilogue.cuh")
% include("linear/cuda/prepare.cu")
% if staged then

// Hands y to TMA in boxes of 64 tokens by a warpgroup's four panels, so that the next tile need not wait for it.
// Each warpgroup has two buffers, and fills one while the other drains.
struct StagedEpilogue : Epilogue {
  static constexpr int ROW_BYTES = 4 * PANEL_OUTPUTS * BYTES_OF<Output>, BUFFER = 64 * ROW_BYTES;
  static constexpr int BYTES = WARPS / 4 * 2 * BUFFER;
  const TensorMap *map;  // none where TMA cannot take y
  u32 buffers = 0, turn = 0;

  DEV void begin(u32 memory) { buffers = memory + threadIdx.x / 128 * 2 * BUFFER; }
  DEV void end() { bulk_wait_read<0>(); }

  DEV void stage(const float2 (&results)[16], Place at) {
    const u32 buffer = buffers + turn++ % 2 * BUFFER, barrier = 2 + threadIdx.x / 128;
    const bool leads = threadIdx.x % 128 == 0;
    if (leads) bulk_wait_read<1>();
    barrier_sync(barrier, 128);
    UNROLL for (int i = 0; i < 16; i++) {
      const int2 within = cell({0, (int)threadIdx.x / 32 % 4 * PANEL, 0}, i % 2);
      const u32 to = buffer + i / 2 * 8 * ROW_BYTES + swizzled<ROW_BYTES>(within.x * ROW_BYTES + 2 * within.y);
      *shared_pointer<${p.gated and "u16" or "u32"}>(to) = encode_pair<Output>(results[i]);
    }
    fence_proxy_async();
    barrier_sync(barrier, 128);
    if (leads) tma_store(map, buffer, at.a / PANEL * PANEL_OUTPUTS, at.b, 0), bulk_commit();
  }

  template <int COUNT, class Total>
  DEV void finish(const Total *totals, Place at) {
    float2 results[COUNT / 2];
    compute(results, totals, at);
    map ? stage(results, at) : store(results, at);
  }
};
% end

KERNEL(THREADS, ${blocks}) product(CALL, const Arguments given, MAP x, MAP y, bool y_is_mapped, int band) {
  const Shape shape = shape_of(given);
  const Tokens<B_ROWS, Mapped<Operand, B_ROWS, false, SHARE>> b = {{{}, &x}, given.notes, given.notes_pitch};
  const Tiling<SHARE * A_ROWS, B_ROWS> tiles(1, shape.panels() * PANEL, shape.m, band);
% if staged then
  const StagedEpilogue output = {{given}, y_is_mapped ? &y : nullptr};
% else
  const Unstaged<Epilogue> output = {{given}};
% end
  multiply_tiles(Weights<A_ROWS, ${scale_sums}>(given), b, output, tiles, shape.chunks());
}
