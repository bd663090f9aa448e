% include("linear/cuda/packed.h")

static ks_work plan(const ks_call *call) { return (ks_work){.scratch = place_weights(call, &(Arguments){0}, NULL)}; }

static void launch(const ks_call *call, ks_queue *queue) {
  Arguments to;
  const int64_t bytes = place_weights(call, &to, call->scratch);
  const ks_launch pack = {
      .kernel = KERNEL_PACK_WEIGHTS, .grid = {least(parts(bytes, 1024), 32L * call->threads)}, .block = {256}};
  START(pack, &to);
}
