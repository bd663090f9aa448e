% include("linear/cuda/tile.h")

static ks_work plan(const ks_call *call) { return (void)call, (ks_work){0}; }

static void launch(const ks_call *call, ks_queue *queue) {
  const int band = (int)call->knob[KNOB_BAND];
  const ks_launch product =
      tile_launch(${size.batch}, ${size.m}, ${size.n}, parts(${size.k}, ${p.dtype == "f32" and 32 or 64}));
  START(product, &band);
}
