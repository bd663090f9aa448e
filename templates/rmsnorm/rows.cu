% include("lib/floats.cuh")

// A block is a row. Each thread keeps its first HELD pieces in registers, and reads any others twice.
typedef ${p.dtype == "f32" and "float" or p.dtype} T;
constexpr int THREADS = ${threads}, HELD = ${held}, W = WIDTH<T>;

DEV float block_total(float part) {
  __shared__ float of_warps[THREADS / 32];
  UNROLL for (int step = 16; step; step /= 2) part += shuffle_xor(part, step);
  if (THREADS == 32) return part;
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = part;
  __syncthreads();
  part = of_warps[threadIdx.x % (THREADS / 32)];
  UNROLL for (int step = THREADS / 64; step; step /= 2) part += shuffle_xor(part, step);
  return part;
}

template <bool WHOLE>
DEV void normalise(const ks_call &call) {
  const int n = ${size.n}, first = threadIdx.x;
  const void *x = ks_row(&call.view[ARG_X], blockIdx.x), *weight = call.view[ARG_WEIGHT].data;
  void *y = ks_row(&call.view[ARG_Y], blockIdx.x);
% if p.residual then
  void *residual = ks_row(&call.view[ARG_RESIDUAL], blockIdx.x);
% end

  const auto read = [&](int piece, float *s) {
    widen<T>(load_piece<T, WHOLE>(x, piece, n), s);
% if p.residual then
    float added[W];
    widen<T>(load_piece<T, WHOLE>(residual, piece, n), added);
    UNROLL for (int i = 0; i < W; i++) s[i] += added[i];
% end
  };
  const auto write = [&](int piece, float *s, uint4 weights, float scale) {
% if p.residual then
    store_piece<T, WHOLE>(residual, piece, n, s);
% end
    float w[W];
    widen<T>(weights, w);
    UNROLL for (int i = 0; i < W; i++) s[i] =
        s[i] * scale * (w[i] ${p.weight_offset ~= 0 and " + (float)" .. p.weight_offset or ""});
    store_piece<T, WHOLE>(y, piece, n, s);
  };

  let_next_kernel_start();
  wait_for_previous_kernel();
  float held[HELD][W], other[W], squares = 0;
  uint4 weights[HELD];
  UNROLL for (int j = 0; j < HELD; j++) {
    read(first + j * THREADS, held[j]);
    weights[j] = load_piece<T, WHOLE>(weight, first + j * THREADS, n);
  }
  UNROLL for (int i = 0; i < HELD * W; i++) squares = fmaf(held[i / W][i % W], held[i / W][i % W], squares);
  for (int piece = first + HELD * THREADS; piece * W < n; piece += THREADS) {
    read(piece, other);
    UNROLL for (int i = 0; i < W; i++) squares = fmaf(other[i], other[i], squares);
  }

  const float scale = rsqrtf(block_total(squares) / (float)n + (float)${p.eps});
  UNROLL for (int j = 0; j < HELD; j++) write(first + j * THREADS, held[j], weights[j], scale);
  for (int piece = first + HELD * THREADS; piece * W < n; piece += THREADS) {
    read(piece, other);
    write(piece, other, load_piece<T, WHOLE>(weight, piece, n), scale);
  }
}

KERNEL(THREADS) whole_pieces(CALL call) { normalise<true>(call); }
KERNEL(THREADS) any_rows(CALL call) { normalise<false>(call); }
