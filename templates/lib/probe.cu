% -- A GPU's ceilings: kernels that do nothing but read, or multiply. `rounds` is how often they repeat it.
constexpr int THREADS = 256;

// Never true, but the compiler cannot tell, so what went into `result` is computed.
DEV void keep(const ks_call &call, u32 result) {
  if (result == 0x12345678 && call.size[SIZE_BYTES] < 0) *call.error_flag = 1;
}

KERNEL(THREADS) read(CALL call) {
  const uint4 *data = (const uint4 *)call.view[ARG_DATA].data;
  const i64 step = (i64)gridDim.x * THREADS, count = ${size.bytes} / 16;
  u32 seen = 0;
  for (int round = 0; round < ${size.rounds}; round++) {
    _Pragma("unroll 4") for (i64 at = blockIdx.x * THREADS + threadIdx.x; at < count; at += step) {
      const uint4 piece = __ldcg(data + at);
      seen += piece.x ^ piece.y ^ piece.z ^ piece.w;
    }
    asm volatile("" ::: "memory");
  }
  keep(call, seen);
}

KERNEL(THREADS) peak_f32(CALL call) {
  const float factor = ${size.bytes};
  float sums[8], total = 0;
  UNROLL for (int i = 0; i < 8; i++) sums[i] = threadIdx.x + i;
  for (int round = 0; round < ${size.rounds}; round++) {
    UNROLL for (int i = 0; i < 256; i++) sums[i % 8] = fmaf(sums[i % 8], factor, factor);
  }
  UNROLL for (int i = 0; i < 8; i++) total += sums[i];
  keep(call, __float_as_uint(total));
}

// In each round a warp makes eight products, of 16 rows by ${target.is_hopper and 256 or 8} columns by 32 bytes.
template <class T, class Sum>
DEV void multiply(const ks_call &call) {
% if target.is_hopper then
  const u32 tiles = aligned_dynamic_shared();
  for (int i = threadIdx.x; i < 256 * 128 / 4; i += THREADS) shared_pointer<u32>(tiles)[i] = 0;
  fence_proxy_async();
  __syncthreads();
  Sum sums[128] = {}, total = 0;
  for (int round = 0; round < ${size.rounds}; round++) {
    pin(sums), wgmma_fence();
    UNROLL for (int i = 0; i < 8; i++) wgmma<T>(sums, descriptor(tiles) + i % 4 * 2, descriptor(tiles) + i % 4 * 2);
    wgmma_commit(), wgmma_wait<0>(), pin(sums);
  }
% else
  const u32 bits = ${size.bytes}, a[4] = {bits, bits, bits, bits};
  Sum sums[32], total = 0;
  UNROLL for (int i = 0; i < 32; i++) sums[i] = i;
  for (int round = 0; round < ${size.rounds}; round++) {
    UNROLL for (int i = 0; i < 8; i++) mma<T>(sums + 4 * i, a, bits, bits);
  }
% end
  UNROLL for (const Sum sum : sums) total += sum;
  keep(call, (u32)total);
}

KERNEL(THREADS) peak_bf16(CALL call) { multiply<bf16, float>(call); }
KERNEL(THREADS) peak_int8(CALL call) { multiply<s8, int>(call); }
KERNEL(THREADS) peak_fp8(CALL call) { multiply<e4m3, float>(call); }
