% include("linear/cuda/arguments.h")

static int64_t panels_of(const Arguments *given) { return parts(given->n, ${p.gated and 8 or 16}); }
static int64_t chunks_of(const Arguments *given) { return parts(given->k, ${layout.depth}); }

// Takes the next part of a buffer. The buffer may be NULL, to find its size.
static char *take(const char *buffer, int64_t *used, int64_t bytes) {
  const int64_t at = *used;
  *used += round_up(bytes, 128);
  return buffer ? (char *)buffer + at : NULL;
}

// Sets the sizes and the weights. Returns the bytes of those.
static int64_t place_weights(const ks_call *call, Arguments *given, const char *packed) {
  (void)call;
  *given = (Arguments){.n = (int)${size.n}, .k = (int)${size.k}};
  int64_t used = 0;
  given->codes = take(packed, &used, chunks_of(given) * panels_of(given) * ${128 * layout.words});
  given->scalings =
      take(packed, &used, parts(given->k, ${layout.group}) * panels_of(given) * ${8 * layout.scaling_bytes});
% if p.bias then
  given->bias = take(packed, &used, panels_of(given) * 16 * sizeof(float));
% end
% if p.reordered then
  given->order = take(packed, &used, given->k * sizeof(int));
% end
  return used;
}
