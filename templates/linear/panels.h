% -- Packs weights into panels, in the call's scratch.
% include("linear/layout.h")

enum { LANE_BYTES = LANE_DEPTH * BITS / 8 };
typedef uint${layout.lane_depth * layout.bits}_t Lane;

// A lane's codes from `first` on, of which only `count` exist.
PRIMITIVE Lane gather(const uint8_t *row, int64_t first, int64_t count) {
  Lane lane = 0;
  if (count >= LANE_DEPTH && first * BITS % 8 == 0) {
    __builtin_memcpy(&lane, row + first * BITS / 8, sizeof lane);
  } else {
    for (int64_t i = 0; i < least(count, LANE_DEPTH) * BITS / 4; i++) {
      const int64_t nibble = first * BITS / 4 + i;
      lane |= (Lane)(row[nibble / 2] >> nibble % 2 * 4 & 15) << i * 4;
    }
  }
% if layout.bits == 4 then
  // Nibbles 0 to 3 go to the low halves of the bytes and 4 to 7 to the high halves: one mask then gives a dot step.
  lane = (lane & 0xff0000ff) | (lane >> 8 & 0x0000ff00) | (lane << 8 & 0x00ff0000);
  lane = (lane & 0xf00ff00f) | (lane >> 4 & 0x00f000f0) | (lane << 4 & 0x0f000f00);
% elseif layout.engine == "integer" and layout.step_depth == 2 then
  // Likewise bytes 0 and 1 go to the low halves of the 16-bit pairs, and 2 and 3 to the high halves.
  lane = (lane & 0xff0000ff) | (lane >> 8 & 0x0000ff00) | (lane << 8 & 0x00ff0000);
% end
% if layout.offset == 128 then
  lane ^= 0x80808080;
% end
  return lane;
}

// Goes through all the rows a little at a time, so that what is written stays in the first cache level.
static void pack_codes(const ks_call *call, char *panel, int64_t first_row, int rows) {
  enum { PIECE = 64 * LANE_DEPTH };
  const Shape s = shape_of(call);
  for (int64_t group = 0; group < s.groups; group++) {
    Lane *to = (Lane *)(panel + codes_at(group * GROUP_STRIDE));
    const int64_t first = group * GROUP, count = least(GROUP, s.k - first);
    const int64_t padded = least(GROUP_STRIDE, s.depth - group * GROUP_STRIDE);
    for (int64_t piece = 0; piece < padded; piece += PIECE)
      for (int lane = 0; lane < rows; lane++) {
        const uint8_t *row = ks_row(&call->view[ARG_W], first_row + lane);
        for (int64_t i = piece; i < least(piece + PIECE, padded); i += LANE_DEPTH)
          to[i / LANE_DEPTH * LANES + lane] = gather(row, first + i, count - i);
      }
  }
}
% if layout.is_scaled then

static void pack_scales(const ks_call *call, Scale *to, int64_t row) {
  const Shape s = shape_of(call);
  const Scale *scales = ks_row(&call->view[ARG_SCALES], row);
  for (int64_t group = 0; group < s.groups; group++) to[scales_at(group) / sizeof *to] = scales[group];
%   if p.zeros then
  const Scale *zeros = ks_row(&call->view[ARG_ZEROS], row);
  for (int64_t group = 0; group < s.groups; group++) to[scales_at(group) / sizeof *to + LANES] = zeros[group];
%   elseif p.weights == "fp8" then
  // Tiles do not look for NaN codes: the scale carries the NaN instead.
  const char *codes = ks_row(&call->view[ARG_W], row);
  if (__builtin_memchr(codes, 0x7f, s.k) || __builtin_memchr(codes, 0xff, s.k)) __builtin_memset(to, 0xff, sizeof *to);
%   end
}
% end

static void pack_panels(const ks_call *call, int64_t begin, int64_t end) {
  const Shape s = shape_of(call);
  for (int64_t index = begin; index < end; index++) {
    char *panel = call->scratch + index * s.panel_bytes;
    const int64_t column = index / ${layout.rows} * LANES, first_row = index % ${layout.rows} * s.n + column;
    const int rows = (int)least(LANES, s.n - column);
    if (rows < LANES) __builtin_memset(panel, 0, s.panel_bytes);
    pack_codes(call, panel, first_row, rows);
% if layout.is_scaled then
    for (int lane = 0; lane < rows; lane++) pack_scales(call, (Scale *)panel + lane, first_row + lane);
% end
% if p.bias then
    __builtin_memcpy(panel + s.bias_at, (const f32 *)call->view[ARG_BIAS].data + first_row, rows * sizeof(f32));
% end
  }
}
