// For few rows of x, where the time is that of reading w. A block has a few panels, and each warp takes a part of
// their k, straight from global memory into registers. Before the previous kernel has ended, AHEAD chunks are on
// their way there, and as many more to L2.
% include("linear/cuda/operands.cuh")
% include("linear/cuda/epilogue.cuh")
% include("linear/cuda/prepare.cu")
% local plan = schedule.plan(_ENV)

enum { TOKENS = ${width}, PANELS = ${panels}, WARPS = ${warps}, AHEAD = ${ahead}, SLOTS = ${plan.slots} };
typedef Weights<PANELS * PANEL, true> A;
typedef Tokens<TOKENS> B;
// Each warp has its own ring of chunks of x, and in the end leaves its totals there.
enum { WARP_BYTES = ${plan.warp_bytes} };
static_assert(WARP_BYTES >= SLOTS * B::BYTES && WARP_BYTES >= PANELS * PANEL * TOKENS * 4);

KERNEL(32 * WARPS, ${plan.blocks}) product(CALL, const Arguments given) {
  const Shape shape = shape_of(given);
  const A a(given);
  const B b = tokens_of<TOKENS>(given);
  const Epilogue epilogue = {given};
  const u32 base = first_line(), token_tiles = parts(shape.m, TOKENS);
  const u32 block = token_tiles == 1 ? blockIdx.x : blockIdx.x / token_tiles;
  const int first_panel = block * PANELS, first_token = (blockIdx.x - block * token_tiles) * TOKENS;
  const int warp = threadIdx.x / 32;
  const int spare = shape.chunks() % WARPS, turns = shape.chunks() / WARPS + (spare && warp < spare);
  const int first_chunk = warp * (shape.chunks() / WARPS) + (spare ? min(warp, spare) : 0);

  A::Held held[AHEAD][PANELS];
  const auto fetch_weights = [&](int turn, A::Held (&to)[PANELS]) {
    UNROLL for (int i = 0; i < PANELS; i++)
      if (turn < turns) a.stream(to[i], first_panel + i, first_chunk + turn);
  };
  const auto slot = [&](u32 turn) { return base + warp * WARP_BYTES + turn % SLOTS * B::BYTES; };
  const auto fetch_tokens = [&](int turn) {
    if (turn < turns) b.fetch<32>(slot(turn), first_token, first_chunk + turn);
    cp_async_commit();
  };

  let_next_kernel_start();
  UNROLL for (int turn = 0; turn < AHEAD; turn++) fetch_weights(turn, held[turn]);
% if target.arch >= 90 then
  UNROLL for (int turn = AHEAD; turn < 2 * AHEAD; turn++)
    UNROLL for (int i = 0; i < PANELS; i++)
      if (turn < turns) a.prefetch(first_panel + i, first_chunk + turn);
% end
  epilogue.prefetch<TOKENS>({0, (first_panel + warp % PANELS) * PANEL, first_token});
  wait_for_previous_kernel();
  UNROLL for (int turn = 0; turn < SLOTS; turn++) fetch_tokens(turn);

  Total<A> totals[PANELS][TOKENS / 2] = {};
  NO_UNROLL for (int round = 0; round < turns; round += AHEAD) {
    UNROLL for (int i = 0; i < AHEAD; i++) {
      if (round + i >= turns) break;
      cp_async_wait<SLOTS - 1>();
      __syncwarp();
      multiply_chunk<B>(totals, a, held[i], [](int, int) {}, slot(round + i), 0);
      __syncwarp();
      fetch_tokens(round + i + SLOTS);
      fetch_weights(round + i + AHEAD, held[i]);
    }
  }

  const auto part = [&](int of_warp, int tile) {
    return shared_pointer<Quad<Total<A>>>(base + of_warp * WARP_BYTES) + 32 * tile;
  };
  UNROLL for (int i = 0; i < PANELS; i++) put_part<TOKENS / 2>(part(warp, i * TOKENS / 8), totals[i]);
  __syncthreads();
  for (int tile = warp; tile < PANELS * TOKENS / 8; tile += WARPS) {
    Total<A> sums[4];
    add_parts<WARPS>(sums, [&](int of_warp, int i) { return part(of_warp, tile)[i]; });
    epilogue.finish<4>(sums, {0, (first_panel + tile / (TOKENS / 8)) * PANEL, first_token + tile % (TOKENS / 8) * 8});
  }
}
