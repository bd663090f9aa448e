% include("linear/cuda/launch.h", {scratch_parts = split > 1 and split})
% include("linear/cuda/tile.h")

static void start_product(const ks_call *call, ks_queue *queue, const Arguments *given) {
  const int band = (int)call->knob[KNOB_BAND];
  const ks_launch product = tile_launch(1, 16 * panels_of(given), given->m, chunks_of(given));
  START(product, given, &band);
% if split > 1 then
  const ks_launch add_up = {.kernel = KERNEL_ADD_UP,
                            .grid = {parts(panels_of(given) * parts(given->m, 8), 4)},
                            .block = {128},
                            .overlaps = true};
  START(add_up, given);
% end
}
