// A block for each tile of y, on any GPU and in any format. With SPLIT, several blocks each sum a part of k.
% include("linear/cuda/operands.cuh")
% include("linear/cuda/epilogue.cuh")
% include("linear/cuda/prepare.cu")
% include("linear/cuda/tile.cuh")

enum { SPLIT = ${split} };
typedef Weights<A_ROWS, ${scale_sums}> A;
% if split > 1 then

// An output that keeps one part's totals in scratch, as [part][panel][tile of 8 tokens].
struct Parts {
  const Arguments &given;
  DEV int tiles() const { return parts(shape_of(given).m, WARP_B_ROWS) * WARP_B_ROWS / 8; }
  DEV Quad<Total<A>> *of(int part, Place at) const {
    return (Quad<Total<A>> *)given.parts +
           (((i64)part * shape_of(given).panels() + at.a / PANEL) * tiles() + at.b / 8) * 32;
  }
  template <int TOKENS>
  DEV void prefetch(Place) const {}
  template <int COUNT>
  DEV void finish(const Total<A> *totals, Place at) const {
    const Shape shape = shape_of(given);
    if (at.a / PANEL < shape.panels() && at.b < shape.m) put_part<COUNT>(of(blockIdx.y, at), totals);
  }
};

// A warp for each panel and 8 tokens.
KERNEL(128) add_up(CALL, const Arguments given) {
  const u32 index = blockIdx.x * 4 + threadIdx.x / 32, panels = shape_of(given).panels();
  const Place at = {0, (int)(index % panels * PANEL), (int)(index / panels * 8)};
  let_next_kernel_start();
  Epilogue{given}.prefetch<8>(at);
  wait_for_previous_kernel();
  if (at.b >= shape_of(given).m) return;
  Total<A> sums[4];
  add_parts<SPLIT>(sums, [&](int part, int i) { return Parts{given}.of(part, at)[i]; });
  Epilogue{given}.finish<4>(sums, at);
}
% end

KERNEL(THREADS, ${schedule.plan(_ENV).blocks}) product(CALL, const Arguments given, int band) {
  const Shape shape = shape_of(given);
  const Place tile = Tiling<A_ROWS, B_ROWS>(1, shape.panels() * PANEL, shape.m, band).place(blockIdx.x);
  const ${split > 1 and "Parts" or "Epilogue"} output = {given};
  multiply_tile(A(given), tokens_of<B_ROWS>(given), output, tile, chunks_of_part<SPLIT>(shape.chunks(), blockIdx.y));
}
