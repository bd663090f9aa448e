// Causal attention in bf16, head size 128, tensors as [batch * heads * SEQ, 128]. A block takes 128
// query rows. The softmax of one key tile runs while the tensor cores multiply the previous P by V.
// Parameters: SEQ, GQA (query heads per key head), TURNS (the two consumers take turns issuing).
enum { HALF = 128 * 128, TILE = 2 * HALF };  // a 128x128 tile is two boxes of 64 columns

extern "C" __global__ void __launch_bounds__(384, 1) attention(MAP q, MAP k, MAP v, MAP out) {
  const u32 qs = aligned_dynamic_shared(), ring = qs + TILE, staging = ring + 4 * TILE;  // ring: K V K V
  const u32 full = staging + 32768, empty = full + 32, q_full = empty + 32;
  const u32 group = threadIdx.x / 128, tid = threadIdx.x % 128;
  const int last = SEQ / 128 - 1 - blockIdx.x / GQA, head = blockIdx.y * GQA + blockIdx.x % GQA;
  const int q_row = head * SEQ + last * 128;
  if (threadIdx.x == 0) {
    for (int s = 0; s < 4; s++) mbarrier_init(full + 8 * s, 1), mbarrier_init(empty + 8 * s, 2);
    mbarrier_init(q_full, 1);
    fence_mbarrier_init();
  }
  __syncthreads();
  if (group == 0) {
    shrink_registers<24>();
    auto load = [](u32 at, const TensorMap *map, u32 bar, int row) {
      mbarrier_arrive_expect(bar, TILE);
      tma_load(at, map, bar, 0, row), tma_load(at + HALF, map, bar, 64, row);
    };
    if (tid == 0) {
      load(qs, &q, q_full, q_row);
      for (int i = 0; i < 2 * last + 2; i++) {  // from the diagonal down, so only the first tile is masked
        mbarrier_wait(empty + 8 * (i % 4), ~(i / 4) & 1);
        load(ring + i % 4 * TILE, i % 2 ? &v : &k, full + 8 * (i % 4), blockIdx.y * SEQ + (last - i / 2) * 128);
      }
    }
  } else {
    grow_registers<240>();
    const float scale = 1.4426950409f * 0.0883883476f;  // log2(e) / sqrt(128)
    float s[64], o[64] = {}, top[2] = {-1e30f, -1e30f}, sum[2] = {}, shrink[2];
    u32 p[32];
    auto release = [&](int i) {
      if (tid == 0) mbarrier_arrive(empty + 8 * (i % 4));
    };
    auto my_turn = [&] {
      if (TURNS) barrier_sync(2 + group, 256);
    };
    auto your_turn = [&] {
      if (TURNS) barrier_arrive(5 - group, 256);
    };
    auto scores = [&](int i) {
      mbarrier_wait(full + 8 * (i % 4), i / 4 & 1);
      wgmma_fence();
      UNROLL for (int j = 0; j < 8; j++)
          wgmma<bf16>(s, descriptor(qs + (group - 1) * 8192) + (j / 4 * HALF + j % 4 * 32) / 16,
                      descriptor(ring + i % 4 * TILE) + (j / 4 * HALF + j % 4 * 32) / 16, j);
      wgmma_commit();
    };
    auto values = [&](int i) {  // A from registers, B transposed
      mbarrier_wait(full + 8 * (i % 4), i / 4 & 1);
      wgmma_fence();
      UNROLL for (int j = 0; j < 8; j++)
          wgmma<bf16, true>(o, p + 4 * j, descriptor(ring + i % 4 * TILE, HALF) + j * 2048 / 16);
      wgmma_commit();
    };
    // Element i of an accumulator is row tid/32*16 + tid%32/4 + i/2%2*8, column i/4*8 + tid%4*2 + i%2.
    auto softmax = [&] {
      UNROLL for (int r = 0; r < 2; r++) {
        float m = top[r];
        UNROLL for (int i = 0; i < 32; i++) m = fmaxf(m, s[i / 2 * 4 + 2 * r + i % 2]);
        m = fmaxf(m, shuffle_xor(m, 1)), m = fmaxf(m, shuffle_xor(m, 2));
        shrink[r] = exp2_fast((top[r] - m) * scale), top[r] = m, sum[r] *= shrink[r];
      }
      UNROLL for (int i = 0; i < 64; i++) sum[i / 2 % 2] += s[i] = exp2_fast(s[i] * scale - top[i / 2 % 2] * scale);
    };
    auto to_operand = [&] { UNROLL for (int i = 0; i < 32; i++) p[i] = pack<bf16>(s[2 * i], s[2 * i + 1]); };

    if (group == 2) your_turn();
    mbarrier_wait(q_full, 0);
    scores(0);
    wgmma_wait<0>();
    pin(s), release(0);
    const int row = (group - 1) * 64 + tid / 32 * 16 + tid % 32 / 4;
    UNROLL for (int i = 0; i < 64; i++) if (i / 4 * 8 + tid % 4 * 2 + i % 2 > row + i / 2 % 2 * 8) s[i] = -1e30f;
    softmax(), to_operand();
    for (int i = 2; i <= 2 * last; i += 2) {
      my_turn(), scores(i), values(i - 1), your_turn();
      wgmma_wait<1>();
      pin(s), release(i), softmax();
      wgmma_wait<0>();
      pin(o), release(i - 1), to_operand();
      UNROLL for (int j = 0; j < 64; j++) o[j] *= shrink[j / 2 % 2];
    }
    if (group == 1) my_turn();
    values(2 * last + 1);
    UNROLL for (int r = 0; r < 2; r++) sum[r] += shuffle_xor(sum[r], 1), sum[r] = 1 / (sum[r] + shuffle_xor(sum[r], 2));
    wgmma_wait<0>();
    pin(o);
    UNROLL for (int j = 0; j < 64; j++) o[j] *= sum[j / 2 % 2];
    UNROLL for (int c = 0; c < 2; c++)
        store_tile(o + 32 * c, staging + (group - 1) * 16384 + c * 8192, &out, 64 * c, q_row + (group - 1) * 64, group);
    bulk_wait_read<0>();
  }
}
