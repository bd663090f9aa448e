% -- The size `kernel` picks one of probe.cu's, in their order there.
enum { THREADS = 256, COLUMNS = ${target.is_hopper and 256 or 8}, SHARED = ${target.is_hopper and "33 << 10" or 0} };

static int64_t blocks(const ks_call *call) {
  return call->threads * (${size.kernel} <= KERNEL_PEAK_F32 ? 12 : ${target.is_hopper and 1 or 2}LL);
}

// The bytes that a call reads, or its operations.
double ks_probe_amount(const ks_call *call) {
  const double rounds = (double)${size.rounds}, threads = (double)blocks(call) * THREADS;
  if (${size.kernel} == KERNEL_READ) return rounds * (double)${size.bytes};
  if (${size.kernel} == KERNEL_PEAK_F32) return rounds * threads * 256 * 2;
  return rounds * threads / 32 * 8 * 16 * COLUMNS * (${size.kernel} == KERNEL_PEAK_BF16 ? 16 : 32) * 2;
}

static ks_work plan(const ks_call *call) {
  (void)call;
  return (ks_work){0};
}

static void launch(const ks_call *call, ks_queue *queue) {
  const int kernel = (int)${size.kernel};
  const ks_launch probe = {
      .kernel = kernel, .grid = {blocks(call)}, .block = {THREADS}, .shared = kernel > KERNEL_PEAK_F32 ? SHARED : 0};
  START(probe);
}
