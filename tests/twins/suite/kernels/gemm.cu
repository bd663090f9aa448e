// y[M,N] = x[M,K] w[N,K]^T in bf16: persistent, 128x256x64 tiles, one TMA producer, two wgmma consumers.
// Parameters: M N K, CLUSTER (blocks along M that share a w tile), BAND (tile rows walked together).
enum {
  STAGES = 4,
  X_BYTES = 128 * 128,
  W_BYTES = 256 * 128,
  STAGE = X_BYTES + W_BYTES,
  ROWS = M / 128 / CLUSTER,
  COLS = N / 256
};

extern "C" __global__ void __launch_bounds__(384, 1) __cluster_dims__(CLUSTER, 1, 1) gemm(MAP x, MAP w, MAP y) {
  const u32 tiles = aligned_dynamic_shared(), staging = tiles + STAGES * STAGE, full = staging + 32768,
            empty = full + 64;
  const u32 group = threadIdx.x / 128, tid = threadIdx.x % 128, rank = blockIdx.x % CLUSTER;
  if (threadIdx.x == 0) {
    for (int s = 0; s < STAGES; s++) mbarrier_init(full + 8 * s, 1), mbarrier_init(empty + 8 * s, 2 * CLUSTER);
    fence_mbarrier_init();
  }
  cluster_sync();
  auto row_of = [&](int t) { return ((t / (BAND * COLS) * BAND + t % BAND) * CLUSTER + rank) * 128; };
  auto col_of = [&](int t) { return t / BAND % COLS * 256; };
  u32 step = 0;
  if (group == 0) {
    shrink_registers<40>();
    if (tid == 0)
      for (int t = blockIdx.x / CLUSTER; t < ROWS * COLS; t += gridDim.x / CLUSTER)
        for (int k = 0; k < K; k += 64, step++) {
          const u32 s = step % STAGES, at = tiles + s * STAGE, bar = full + 8 * s;
          mbarrier_wait(empty + 8 * s, ~(step / STAGES) & 1);
          mbarrier_arrive_expect(bar, STAGE);
          tma_load(at, &x, bar, k, row_of(t));
          if (CLUSTER == 1)
            tma_load(at + X_BYTES, &w, bar, k, col_of(t));
          else
            tma_multicast(at + X_BYTES + rank * W_BYTES / CLUSTER, &w, bar, (1 << CLUSTER) - 1, k,
                          col_of(t) + rank * 256 / CLUSTER);
        }
  } else {
    grow_registers<232>();
    auto release = [&](u32 done) {
      if (tid < CLUSTER) mbarrier_arrive_peer(peer_address(empty + 8 * (done % STAGES), tid));
    };
    float d[128];
    for (int t = blockIdx.x / CLUSTER; t < ROWS * COLS; t += gridDim.x / CLUSTER) {
      for (int k = 0; k < K; k += 64, step++) {
        const u32 s = step % STAGES, at = tiles + s * STAGE;
        mbarrier_wait(full + 8 * s, step / STAGES & 1);
        wgmma_fence();
        UNROLL for (int i = 0; i < 4; i++)
            wgmma<bf16>(d, descriptor(at + (group - 1) * 8192 + 32 * i), descriptor(at + X_BYTES + 32 * i), k + i);
        wgmma_commit();
        wgmma_wait<1>();
        if (k) release(step - 1);
      }
      wgmma_wait<0>();
      pin(d);
      release(step - 1);
      UNROLL for (int c = 0; c < 4; c++) store_tile(d + 32 * c, staging + (group - 1) * 16384 + c % 2 * 8192, &y,
                                                    col_of(t) + 64 * c, row_of(t) + (group - 1) * 64, group);
    }
    bulk_wait_read<0>();
  }
  cluster_sync();  // a peer may still arrive on this block's barriers
}
