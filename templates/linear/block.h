% include("linear/activations.h")
% include("linear/weights.h")
% local is_integer = layout.engine == "integer"

enum { VECTORS = ${vectors} };

// Weights that will be needed soon, fetched while a tile works.
typedef struct {
  const char *at;
  int64_t pace;    // bytes for each chunk
  int64_t stride;  // from one of the strip's panels to the next
} Ahead;

// A tile's job: to add the products of some rows of x and VECTORS panels, over a run of k, to its sums.
typedef struct {
  const char *x;  // the first packed row
  int64_t rows;
  vec *sums;           // [row][VECTORS]
  int64_t begin, end;  // padded k, in whole spans
  const char *panels[VECTORS];
  const vec *staged;  // [chunk][VECTORS][step]
  Ahead ahead;
} Block;

PRIMITIVE void fetch(Ahead *ahead) {
% local chunk_bytes = layout.chunk * target.lanes * layout.bits // 8 + (layout.group_stride < 1024 and 1 or 0)
% for v = 0, prefetch and vectors - 1 or -1 do
%   for line = 0, (chunk_bytes - 1) // 64 do
  __builtin_prefetch(ahead->at + ${v} * ahead->stride + ${line * 64}, 0, ${staged and 2 or 3});
%   end
% end
  ahead->at += ahead->pace;
}
% if is_integer then

PRIMITIVE vec add_span(vec total, ivec sum, Span span, Scaling scaling) {
%   if p.zeros then
  const vec dot = vec_fma(scaling.zero, vec_splat(-span.sum), vec_from_ivec(sum));
%   else
  const vec dot = vec_from_ivec(sum);
%   end
  return vec_fma(dot, scaling.scale * span.scale, total);
}
% end

enum { STEPS = CHUNK / ${layout.step_depth} };
% if staged then

// Many rows share the cost of unpacking: the block's codes become what a tile multiplies, once.
static void stage(Block *block, vec *to) {
  block->staged = to;
  for (uint64_t at = block->begin, end = block->end; at < end; at += CHUNK)
    for (int v = 0; v < VECTORS; v++) {
      const char *codes = block->panels[v] + codes_at(at);
%   if not is_integer then
      const Scaling scaling = scaling_of(block->panels[v], at / GROUP_STRIDE);
%   end
%   for step = 0, layout.chunk // layout.step_depth - 1 do
      *to++ = (vec)operand_at(codes, ${step}${is_integer and "" or ", scaling"});
%   end
    }
}
% end
