// Stores a warpgroup's 64x64 accumulator slice d[0..31] through a swizzled 8 KiB buffer.
// Callers alternate between two buffers, so one store may still be in flight.
DEV void store_tile(const float *d, u32 buffer, const TensorMap *map, int col, int row, u32 barrier_id) {
  const u32 tid = threadIdx.x % 128, r = tid / 32 * 16 + tid % 16;
  if (tid == 0) bulk_wait_read<1>();
  barrier_sync(barrier_id, 128);
  UNROLL for (int i = 0; i < 4; i++, d += 8) {
    const u32 pairs[4] = {pack<bf16>(d[0], d[1]), pack<bf16>(d[2], d[3]), pack<bf16>(d[4], d[5]),
                          pack<bf16>(d[6], d[7])};
    stmatrix(buffer + r * 128 + ((i * 2 + tid % 32 / 16) ^ (r % 8)) * 16, pairs);
  }
  fence_proxy_async();
  barrier_sync(barrier_id, 128);
  if (tid == 0) tma_store(map, buffer, col, row), bulk_commit();
}
