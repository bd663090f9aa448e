// A warp's product for one chunk, and the adding of sums that were split along k.
// A panel's sums are laid out as mma leaves them: sum i of lane 4g + t is for A's row g + i / 2 % 2 * 8 and B's row
// i / 4 * 8 + 2t + i % 2.
% include("linear/cuda/matrix.cuh")

// What A's products are summed in, and what the totals are kept in.
template <class T>
struct SumOf {
  typedef float Type;
};
template <>
struct SumOf<s8> {
  typedef int Type;
};
template <class A>
using Sum = typename SumOf<typename A::Operand>::Type;
template <class A, bool = A::IS_PROMOTED>
struct TotalOf : SumOf<typename A::Operand> {};
template <class A>
struct TotalOf<A, true> : SumOf<f32> {};
template <class A>
using Total = typename TotalOf<A>::Type;

// Adds one step, for B's rows from `row` on.
template <class B, class Sum, int PANELS, int COUNT>
DEV void multiply_step(Sum (&sums)[PANELS][COUNT], const u32 (&a)[PANELS][4], u32 b_stage, u32 row, int step) {
  typedef typename B::Operand T;
  if constexpr (same<T, f32>) {
    // No tensor core keeps all of an f32. The four lanes of a row share their fragments, and multiply one by one.
    UNROLL for (int half = 0; half < 2; half++) {
      float wide[PANELS][2][4];
      UNROLL for (int i = 0; i < PANELS * 8; i++)
        wide[i / 8][i / 4 % 2][i % 4] = __uint_as_float(__shfl_sync(~0u, a[i / 8][2 * half + i / 4 % 2], i % 4, 4));
      UNROLL for (int j = 0; j < COUNT / 2; j++) {
        const float4 b = B::load_floats(b_stage, row + j / 2 * 8 + threadIdx.x % 4 * 2 + j % 2, 8 * step + 4 * half);
        UNROLL for (int i = 0; i < PANELS * 2; i++) {
          const float *w = wide[i / 2][i % 2];
          float &sum = sums[i / 2][j / 2 * 4 + i % 2 * 2 + j % 2];
          sum = fmaf(w[3], b.w, fmaf(w[2], b.z, fmaf(w[1], b.y, fmaf(w[0], b.x, sum))));
        }
      }
    }
  } else {
    constexpr int TILES = COUNT > 4 ? 2 : 1;
    u32 b[COUNT / 2];
    UNROLL for (int tile = 0; tile < COUNT / 4; tile += TILES)
      B::template load_tiles<TILES>(b + 2 * tile, b_stage, row + 8 * tile, step);
    UNROLL for (int tile = 0; tile < COUNT / 4; tile++)
      UNROLL for (int i = 0; i < PANELS; i++) mma<T>(sums[i] + 4 * tile, a[i], b[2 * tile], b[2 * tile + 1]);
  }
}

// Adds a chunk. read(panel, step) puts into held[panel] what that step needs.
template <class B, class A, int PANELS, int COUNT, class Read>
DEV void multiply_chunk(Total<A> (&totals)[PANELS][COUNT], const A &a, typename A::Held (&held)[PANELS], Read read,
                        u32 b_stage, u32 row) {
  const auto add_step = [&](Sum<A> (&sums)[PANELS][COUNT], int step) {
    u32 fragments[PANELS][4];
    UNROLL for (int i = 0; i < PANELS; i++) read(i, step), a.fragment(fragments[i], held[i], step);
    multiply_step<B>(sums, fragments, b_stage, row, step);
  };
  if constexpr (A::IS_PROMOTED) {
    UNROLL for (int span = 0; span < A::SPANS; span++) {
      Sum<A> sums[PANELS][COUNT] = {};
      UNROLL for (int step = 0; step < STEPS / A::SPANS; step++) add_step(sums, span * STEPS / A::SPANS + step);
      UNROLL for (int i = 0; i < PANELS; i++) a.template promote<B>(totals[i], sums[i], held[i], span, b_stage, row);
    }
  } else {
    UNROLL for (int step = 0; step < STEPS; step++) add_step(totals, step);
  }
}

// ---- Split sums. A part is kept as [tile of 8 rows of B][lane], and parts are added in order, so the bits never vary.

template <class Total>
struct __align__(16) Quad {
  Total sums[4];
};

template <int COUNT, class Total>
DEV void put_part(Quad<Total> *part, const Total *totals) {
  UNROLL for (int i = 0; i < COUNT; i += 4)
    part[i / 4 * 32 + threadIdx.x % 32] = {{totals[i], totals[i + 1], totals[i + 2], totals[i + 3]}};
}

// load(part, i) gives the part's i-th Quad.
template <int PARTS, class Total, int COUNT, class Load>
DEV void add_parts(Total (&totals)[COUNT], Load load) {
  UNROLL for (int i = 0; i < COUNT; i += 4) {
    UNROLL for (int part = 0; part < PARTS; part++) {
      const Quad<Total> quad = load(part, i / 4 * 32 + threadIdx.x % 32);
      UNROLL for (int j = 0; j < 4; j++) totals[i + j] = part ? totals[i + j] + quad.sums[j] : quad.sums[j];
    }
  }
}

// The chunks from x up to y are those of one of PARTS parts.
template <int PARTS>
DEV int2 chunks_of_part(int chunks, int part) {
  return PARTS == 1 ? int2{0, chunks} : int2{chunks * part / PARTS, chunks * (part + 1) / PARTS};
}

// Tiles in the order in which blocks take them: `band` tiles of B at a time, so that what runs at once shares L2.
template <int A_ROWS, int B_ROWS>
struct Tiling {
  u32 batches, a_tiles, b_tiles, band;

  DEV Tiling(int batches, int a_rows, int b_rows, int band)
      : batches(batches), a_tiles(parts(a_rows, A_ROWS)), b_tiles(parts(b_rows, B_ROWS)), band(band) {}
  DEV u32 count() const { return batches * a_tiles * b_tiles; }
  DEV Place place(u32 index) const {
    const u32 batch = batches == 1 ? 0 : index / (a_tiles * b_tiles), tile = index - batch * a_tiles * b_tiles;
    if (b_tiles == 1) return {(int)batch, (int)tile * A_ROWS, 0};
    const u32 first = tile / (band * a_tiles) * band, width = min(band, b_tiles - first);
    const u32 within = tile - first * a_tiles;
    return {(int)batch, (int)(within / width * A_ROWS), (int)((first + within % width) * B_ROWS)};
  }
};
