// y[m,N] = x[m,K] w[N,K]^T for m <= 16, w in bf16 or in int4 with one scale per 128 k.
// The weights are the A operand of mma.sync, packed in fragment order, and the first AHEAD groups
// are loaded before the previous kernel has finished (programmatic dependent launch).
// Parameters: N K BITS, MT (tiles of 8 tokens), RT (tiles of 16 rows a block), WARPS (split k), AHEAD.
enum { VECTORS = BITS / 2, GROUPS = K / 128 / WARPS };

DEV u32 word(uint4 v, int i) { return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w; }
// Two nibbles 16 bits apart become bf16 (128 + q), and 136 is taken off: q - 8, exactly.
DEV u32 dequantise(u32 q) { return sub2<bf16>(lop3<0xea>(q, 0x000f000f, 0x43004300), 0x43084308); }

extern "C" __global__ void __launch_bounds__(WARPS * 32)
    skinny(const uint4 *w, const u32 *scales, const u16 *x, u16 *y, int m) {
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, g = lane / 4, t = lane % 4;
  const u64 first = (u64)(blockIdx.x * WARPS + warp) * GROUPS * RT;
  uint4 held[AHEAD][RT][VECTORS];
  u32 scale[AHEAD][RT];
  auto fetch = [&](int group) {
    UNROLL for (int r = 0; r < RT; r++) {
      UNROLL for (int v = 0; v < VECTORS; v++) held[group % AHEAD][r][v] =
          load_streaming(w + ((first + group * RT + r) * VECTORS + v) * 32 + lane);
      if (BITS == 4) scale[group % AHEAD][r] = __ldg(scales + (first + group * RT + r) * 8 + g);
    }
  };
  let_next_kernel_start();
  UNROLL for (int group = 0; group < AHEAD; group++) fetch(group);
  wait_for_previous_kernel();

  float acc[RT][MT][4] = {};
  UNROLL for (int group = 0; group < GROUPS; group++) {
    uint4 b[MT][4];
    UNROLL for (int i = 0; i < MT; i++) UNROLL for (int j = 0; j < 4; j++) b[i][j] =
        *(const uint4 *)(x + min(i * 8 + g, m - 1) * K + (warp * GROUPS + group) * 128 + j * 32 + t * 8);
    UNROLL for (int r = 0; r < RT; r++) {
      float part[MT][4] = {};
      UNROLL for (int s = 0; s < 8; s++) {
        const uint4 *h = held[group % AHEAD][r];
        u32 a[4];
        UNROLL for (int i = 0; i < 4; i++) a[i] =
            BITS == 4 ? dequantise(word(h[s / 4], s % 4) >> 4 * i) : word(h[s % VECTORS], i);
        UNROLL for (int i = 0; i < MT; i++)
            mma<bf16>(part[i], a, word(b[i][s / 2], s % 2 * 2), word(b[i][s / 2], s % 2 * 2 + 1));
      }
      const u32 pair = BITS == 4 ? scale[group % AHEAD][r] : 0x3f803f80;
      UNROLL for (int i = 0; i < MT * 4; i++) acc[r][i / 4][i % 4] +=
          part[i / 4][i % 4] * __uint_as_float(i % 4 < 2 ? pair << 16 : pair & 0xffff0000);
    }
    if (group + AHEAD < GROUPS) fetch(group + AHEAD);
  }

  __shared__ float partial[WARPS][MT * 8][RT * 16 + 1];
  UNROLL for (int r = 0; r < RT; r++) UNROLL for (int i = 0; i < MT * 4; i++)
      partial[warp][i / 4 * 8 + t * 2 + i % 2][r * 16 + i % 4 / 2 * 8 + g] = acc[r][i / 4][i % 4];
  __syncthreads();
  for (int i = threadIdx.x; i < m * RT * 16; i += WARPS * 32) {
    float total = 0;
    UNROLL for (int from = 0; from < WARPS; from++) total += partial[from][i / (RT * 16)][i % (RT * 16)];
    y[i / (RT * 16) * N + blockIdx.x * RT * 16 + i % (RT * 16)] = pack<bf16>(total, 0);
  }
}
