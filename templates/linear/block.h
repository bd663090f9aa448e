% include("linear/activations.h")
% include("linear/weights.h")

enum { VECTORS = ${vectors} };

// A tile's job: to add the products of some rows of x and VECTORS panels, over a run of k, to its sums.
typedef struct {
  const char *x;                // the first packed row
  vec *sums;                    // [row][VECTORS]
  int64_t begin, end;           // padded k, in whole spans
  const char *codes[VECTORS];   // at `begin`
  const char *scales[VECTORS];  // at the first group
  const char *ahead;            // codes that a later block reads, to fetch meanwhile
  int64_t pace;                 // bytes of them for each chunk
} Block;

PRIMITIVE void fetch_ahead(Shape s, const char *ahead) {
  (void)s, (void)ahead;
% for v = 0, prefetch and vectors - 1 or -1 do
%   for line = 0, (layout.chunk * target.lanes * layout.bits // 8 - 1) // 64 do
  __builtin_prefetch(ahead + ${v} * s.panel_bytes + ${line * 64}, 0, ${staged and 2 or 3});
%   end
% end
}
% if staged then
%   local is_integer = layout.engine == "integer"

// Many rows share the cost of unpacking: the block's codes become what a tile multiplies, once.
enum { STEP_BYTES = LANES * ${is_integer and 1 or 4} };  // for each k, in each panel

static void stage(Block *block, char *staging) {
  for (int v = 0; v < VECTORS; v++) {
    const char *codes = block->codes[v];
    ${is_integer and "ivec" or "vec"} *to = (void *)(staging + v * (block->end - block->begin) * STEP_BYTES);
    block->codes[v] = (const char *)to;
    for (uint64_t at = block->begin, end = block->end; at < end; at += CHUNK, codes += code_bytes(CHUNK)) {
%   if is_integer then
%     for step = 0, layout.chunk // 4 - 1 do
      *to++ = bytes_at(codes, ${step});
%     end
%   else
      const Scaling scaling = scaling_of(block->scales[v], at / GROUP_STRIDE);
%     for step = 0, layout.chunk - 1 do
      *to++ = weight_at(codes, ${step}, scaling);
%     end
%   end
    }
  }
}
% else

enum { STEP_BYTES = LANES * BITS / 8 };
% end
