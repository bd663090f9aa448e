% local plan = schedule.plan(_ENV)
// The launch of a kernel that is built on wgmma.cuh.
static ks_launch wgmma_launch(const ks_call *call, int64_t batch, int64_t a_rows, int64_t b_rows) {
  const int64_t tiles = batch * parts(a_rows, ${share * plan.a_rows}) * parts(b_rows, ${width});
  const int64_t clusters = ${split} > 1 ? tiles : least(tiles, parts(call->threads * ${blocks}L, ${share}));
  return (ks_launch){.kernel = KERNEL_PRODUCT,
                     .grid = {clusters * ${share * split}},
                     .block = {${plan.threads}},
                     .shared = ${plan.shared_bytes},
                     .cluster = ${share * split},
                     .overlaps = true};
}
