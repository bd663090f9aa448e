// The packed weights. A panel is 16 rows of w. Lane 4g + t of a warp has its rows 2g and 2g + 1, or with `gated` the
// gate and up rows of output g, so that its sums are neighbours in y.
//
//   codes     [chunk][panel][piece][lane]   a lane's A fragments for the chunk's four steps, in pieces of 16 bytes
//   scalings  [group][panel][g]             the two rows' scales, then their zeros
//   bias      [panel][g]                    two floats
//   order     [k]                           ints
//
// Whatever a block's size, what it needs of a chunk is contiguous.
% include("linear/cuda/matrix.cuh")
% include("linear/cuda/arguments.h")

typedef ${layout.operand} Operand;
enum {
  DEPTH = ${layout.depth},  // k in a chunk
  GROUP = ${layout.group},
  SPANS = ${layout.spans},  // parts of a chunk that have one scale each; 0 when scales do not travel with chunks
  CODE_BITS = ${layout.bits},
  WORDS = ${layout.words},  // of a lane's codes for a chunk
  PIECE_WORDS = WORDS < 4 ? WORDS : 4,
  CODE_BYTES = 32 * 4 * WORDS,
  PANEL_OUTPUTS = ${p.gated and 8 or 16},
  REGISTERS_IN_WORD = 4 * STEPS / WORDS,
};

struct __align__(4 * PIECE_WORDS) Piece {
  u32 words[PIECE_WORDS];
};

// Where in its word lies the code for element e of the word's register r.
DEV constexpr int code_position(int r, int e) {
% if layout.is_interleaved then
  return (e * REGISTERS_IN_WORD + r) * CODE_BITS;  // one shift and one mask take a register's codes
% else
  return (r * 4 / BYTES_OF<Operand> + e) * CODE_BITS;
% end
}

% if layout.scale_type == "e8m0" then
typedef u16 ScalePair;
DEV float2 floats_of(ScalePair pair) {
  const auto power = [](u32 exponent) { return __uint_as_float(max(exponent << 23, 1u << 22)); };
  return {power(pair & 255), power(pair >> 8)};
}
% else
typedef Pair<${layout.scale_type}> ScalePair;
DEV float2 floats_of(ScalePair pair) { return decode_pair<${layout.scale_type}>(pair); }
% end
DEV float of_row(ScalePair pair, bool second) { return second ? floats_of(pair).y : floats_of(pair).x; }

struct Scaling {
  ScalePair scales${p.zeros and ", zeros" or ""};
};

// The sizes, with those that the problem fixes as constants.
struct Shape {
  int m, n, k;
  DEV int panels() const { return parts(n, PANEL_OUTPUTS); }
  DEV int chunks() const { return parts(k, DEPTH); }
  DEV int groups() const { return (k - 1) / GROUP + 1; }
};
DEV Shape shape_of(const Arguments &given) { return {given.m, ${p.n or "given.n"}, ${p.k or "given.k"}}; }
