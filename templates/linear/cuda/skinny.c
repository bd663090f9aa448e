% include("linear/cuda/launch.h", {scratch_parts = false})

static void start_product(const ks_call *call, ks_queue *queue, const Arguments *given) {
  const ks_launch product = {.kernel = KERNEL_PRODUCT,
                             .grid = {parts(panels_of(given), ${panels}) * parts(given->m, ${width})},
                             .block = {${32 * warps}},
                             .shared = ${schedule.plan(_ENV).shared_bytes},
                             .overlaps = true};
  START(product, given);
}
