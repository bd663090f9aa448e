// A block for each tile of each product, whatever the strides.
% include("bmm/cuda/output.cuh")
% include("linear/cuda/tile.cuh")

KERNEL(THREADS, ${schedule.plan(_ENV).blocks}) product(CALL call, int band) {
  const Shape shape = shape_of(call);
  const Place tile = Tiling<A_ROWS, B_ROWS>(shape.batch, shape.m, shape.n, band).place(blockIdx.x);
  const auto lines_of = [&](const ks_view &view) {
    return Strided{(const char *)ks_row(&view, tile.batch), view.stride[1]};
  };
  const Strided a_lines = lines_of(call.view[ARG_A]), b_lines = lines_of(call.view[ARG_B]);
  const Matrix<Element, A_ROWS, A_IS_TRANSPOSED> a = {{}, a_lines, shape.m, shape.k, a_lines.is_aligned()};
  const Matrix<Element, B_ROWS, B_IS_TRANSPOSED> b = {{}, b_lines, shape.n, shape.k, b_lines.is_aligned()};
  multiply_tile(a, b, Output{call}, tile, {0, parts(shape.k, a.DEPTH)});
}
