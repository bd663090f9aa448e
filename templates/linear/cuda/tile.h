% local plan = schedule.plan(_ENV)
// The launch of a kernel that is built on tile.cuh.
static ks_launch tile_launch(int64_t batch, int64_t a_rows, int64_t b_rows, int64_t chunks) {
  return (ks_launch){.kernel = KERNEL_PRODUCT,
                     .grid = {batch * parts(a_rows, ${plan.a_rows}) * parts(b_rows, ${plan.b_rows}), ${split}},
                     .block = {${plan.threads}},
                     .shared = (int)least(${stages}, parts(chunks, ${split})) * ${plan.stage_bytes} + 128,
                     .overlaps = true};
}
