% include("lib/elements.h")

// Packed weights are panels of LANES columns, whatever tile reads them. A panel is read from start to end: it holds
// bundles of groups in the order of k, and then its bias. A bundle is a cache line or two of scales and zeros, a vector
// of each for each group, and then those groups' codes, with LANE_DEPTH consecutive k to a lane.
// Groups are padded to GROUP_STRIDE, and the last one to whole chunks. Packed x has zeros in the same places.
% if p.gated then
// Gate and up panels alternate.
% end
% if p.reordered then
// The order of x's columns follows the last panel.
% end
enum {
  BITS = ${layout.bits},
  LANE_DEPTH = ${layout.lane_depth},
  GROUP = ${layout.group},
  GROUP_STRIDE = ${layout.group_stride},
  CHUNK = ${layout.chunk},  // k in one turn of a tile's loop
  SPAN = ${layout.span},  // k that a tile takes without a pause
};
typedef ${layout.scale_types[1]} Scale;
enum {
  SCALING_BYTES = ${not layout.is_scaled and 0 or p.zeros and 2 or 1} * LANES * sizeof(Scale),
  BUNDLE = ${layout.is_scaled and "(64 + SCALING_BYTES - 1) / SCALING_BYTES" or 1},  // groups
};

typedef struct {
  int64_t n, k, groups, depth;  // depth is k with its padding
  int64_t panels, panel_bytes, bias_at, order_at;
  int64_t row_depth;  // that a packed row of x has room for: shapes that share a kernel's tiles all have the longest's
} Shape;

PRIMITIVE int64_t code_bytes(int64_t depth) { return depth * (LANES * BITS / 8); }

// Where a group's scales, and the codes of a padded k, lie in a panel.
PRIMITIVE int64_t scales_at(uint64_t group) {
  return code_bytes(group / BUNDLE * BUNDLE * GROUP_STRIDE) + group * SCALING_BYTES;
}
PRIMITIVE int64_t codes_at(uint64_t at) {
  return code_bytes(at) + (at / GROUP_STRIDE / BUNDLE + 1) * (BUNDLE * SCALING_BYTES);
}

PRIMITIVE int64_t padded_depth(int64_t k) {
  const int64_t whole = parts(k, GROUP) - 1;
  const int64_t stored = BITS == 4 ? round_up(k, 2) : k;  // all that binding knew of an open k
  return whole * GROUP_STRIDE + round_up(least(GROUP, stored - whole * GROUP), ${layout.padding});
}

PRIMITIVE Shape shape_of(const ks_call *call) {
  Shape s = {.n = ${size.n}, .k = ${size.k}};
  (void)call;
  s.groups = parts(s.k, GROUP);
  s.depth = padded_depth(s.k);
  s.row_depth = padded_depth(${size.longest_k or size.k});
  s.panels = ${layout.rows} * parts(s.n, LANES);
  s.bias_at = code_bytes(s.depth) + round_up(s.groups, BUNDLE) * SCALING_BYTES;
  s.panel_bytes = round_up(s.bias_at + ${p.bias and "sizeof(vec)" or 0}, 64);
  s.order_at = s.panels * s.panel_bytes;
  return s;
}
