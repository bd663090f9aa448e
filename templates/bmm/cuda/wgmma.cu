// Hopper's tiles, for matrices of bf16 or f16 that TMA can fetch.
% include("bmm/cuda/output.cuh")
% include("linear/cuda/wgmma.cuh")

KERNEL(THREADS, ${blocks}) product(CALL call, MAP a_map, MAP b_map, int band) {
  const Shape shape = shape_of(call);
  const Mapped<Element, A_ROWS, A_IS_TRANSPOSED, 1> a = {{}, &a_map, !call.view[ARG_A].stride[0]};
  const Mapped<Element, B_ROWS, B_IS_TRANSPOSED, SHARE> b = {{}, &b_map, !call.view[ARG_B].stride[0]};
  const Tiling<SHARE * A_ROWS, B_ROWS> tiles(shape.batch, shape.m, shape.n, band);
  multiply_tiles(a, b, Unstaged<Output>{{call}}, tiles, parts(shape.k, a.DEPTH));
}
