// linear's operands: the packed weights are A, and rows of x are B.
% include("linear/cuda/dequantise.cuh")

enum { NOTES = ${layout.notes} };  // the floats that prepare.cu writes for each span of a row

// ROWS rows of x. In shared memory a chunk is followed by its notes, [span][note][row].
template <int ROWS, class Base = Matrix<Operand, ROWS>>
struct Tokens : Base {
  static constexpr int NOTES_AT = Base::BYTES, NOTE_BYTES = 4 * ROWS;
  static constexpr int BYTES = NOTES_AT + parts(SPANS * NOTES * NOTE_BYTES, 1024) * 1024;
  const float *notes;
  int pitch;

  // Calls copy(offset in the stage, source, bytes) for each contiguous run.
  template <class Copy>
  DEV void for_notes(int first, int chunk, Copy copy) const {
    UNROLL for (int i = 0; i < SPANS * NOTES; i++) {
      const float *from = notes + ((i64)chunk * SPANS * NOTES + i) * pitch + first;
      copy(NOTES_AT + i * NOTE_BYTES, (const char *)from, 4 * min(ROWS, pitch - first));
    }
  }
  template <int THREADS>
  DEV void fetch(u32 stage, int first, int chunk) const {
    Base::template fetch<THREADS>(stage, first, chunk);
    for_notes(first, chunk,
              [&](u32 to, const char *from, int bytes) { fetch_run<THREADS, NOTE_BYTES>(stage + to, from, bytes); });
  }
% if target.is_hopper then
  DEV u32 fetch_bulk(u32 stage, u32 barrier, int batch, int first, int chunk) const {
    u32 total = Base::fetch_bulk(stage, barrier, batch, first, chunk);
    for_notes(first, chunk, [&](u32 to, const char *from, int bytes) {
      bulk_load(stage + to, from, bytes, barrier), total += bytes;
    });
    return total;
  }
% end
};

template <int ROWS>
DEV Tokens<ROWS> tokens_of(const Arguments &given) {
  const Shape shape = shape_of(given);
  return {{{}, {given.x, given.x_stride}, shape.m, shape.k, true}, given.notes, given.notes_pitch};
}

// ROWS rows of w. In shared memory a chunk's codes are followed by each span's scalings.
// A promoted product sums each span apart, and adds that to the total with the span's scales. SCALES_SUMS asks for this
// where the scales could also go into the weights: it is less work for few tokens, but needs registers for two sums.
template <int ROWS, bool SCALES_SUMS = false>
struct Weights {
  typedef ::Operand Operand;
  static constexpr bool IS_CONSTANT = true, IS_PROMOTED = ${layout.is_promoted} || (SCALES_SUMS && ::SPANS > 0);
  static constexpr bool SCALES_WEIGHTS = ${layout.is_grouped} && !IS_PROMOTED;
  static constexpr int SPANS = ::SPANS ? ::SPANS : 1, PANELS = ROWS / PANEL;
  static constexpr int SCALINGS_AT = PANELS * CODE_BYTES, SCALINGS_BYTES = PANELS * 8 * sizeof(Scaling);
  static constexpr int BYTES = SCALINGS_AT + ::SPANS * SCALINGS_BYTES;
  const char *codes;
  const Scaling *scalings;
  Shape shape;

  DEV Weights(const Arguments &given)
      : codes(given.codes), scalings((const Scaling *)given.scalings), shape(shape_of(given)) {}
  DEV const char *codes_of(int panel, int chunk) const {
    return codes + (i64)panel * CODE_BYTES + (i64)chunk * shape.panels() * CODE_BYTES;
  }
  // The last block may have panels that do not exist. Their sums are never stored.
  DEV int nearest(int panel) const { return shape.panels() % PANELS ? min(panel, shape.panels() - 1) : panel; }
  DEV const Scaling *scalings_of(int panel, u32 k) const {
    return scalings + panel * 8 + (i64)((shape.k % DEPTH ? min(k, shape.k - 1u) : k) / GROUP) * (shape.panels() * 8);
  }

  // ---- To shared memory

  template <class Copy>
  DEV void for_runs(int first, int chunk, Copy copy) const {
    const int panel = first / PANEL, count = min(PANELS, shape.panels() - panel);
    if (count <= 0) return;
    copy(0, codes_of(panel, chunk), count * CODE_BYTES);
    UNROLL for (int span = 0; span < ::SPANS; span++) {
      const Scaling *from = scalings_of(panel, chunk * DEPTH + span * DEPTH / SPANS);
      copy(SCALINGS_AT + span * SCALINGS_BYTES, (const char *)from, count * 8 * sizeof(Scaling));
    }
  }
  template <int THREADS>
  DEV void fetch(u32 stage, int first, int chunk) const {
    for_runs(first, chunk, [&](u32 to, const char *from, int bytes) {
      to ? fetch_run<THREADS, SCALINGS_BYTES>(stage + to, from, bytes)
         : fetch_run<THREADS, SCALINGS_AT>(stage, from, bytes);
    });
  }
% if target.is_hopper then
  DEV u32 fetch_bulk(u32 stage, u32 barrier, int, int first, int chunk) const {
    u32 total = 0;
    for_runs(first, chunk,
             [&](u32 to, const char *from, int bytes) { bulk_load(stage + to, from, bytes, barrier), total += bytes; });
    return total;
  }
% end

  // ---- To registers

  // A lane's share of one panel and chunk.
  struct Held {
    Piece pieces[WORDS / PIECE_WORDS];
    Scaling scalings[SPANS];
    int panel, chunk;
  };

  // What this step is the first to need. `row` is the panel's first within the stage.
  DEV void read(Held &held, u32 stage, Place place, u32 row, int chunk, int step) const {
    const u32 lane = threadIdx.x % 32, panel = row / PANEL;
    const u32 piece = step * WORDS / STEPS / PIECE_WORDS, span = step * SPANS / STEPS;
    if (step * WORDS % (STEPS * PIECE_WORDS) == 0)
      held.pieces[piece] = *shared_pointer<Piece>(stage + panel * CODE_BYTES + (piece * 32 + lane) * sizeof(Piece));
    if (::SPANS && step * SPANS % STEPS == 0)
      held.scalings[span] = *shared_pointer<Scaling>(stage + SCALINGS_AT + span * SCALINGS_BYTES +
                                                     (panel * 8 + lane / 4) * sizeof(Scaling));
    held.panel = nearest(place.a / PANEL + panel), held.chunk = chunk;
  }

  // All of it, straight from global memory.
  DEV void stream(Held &held, int panel, int chunk) const {
    held.panel = panel = nearest(panel), held.chunk = chunk;
    const Piece *from = (const Piece *)codes_of(panel, chunk) + threadIdx.x % 32;
    UNROLL for (int i = 0; i < WORDS / PIECE_WORDS; i++) {
% if layout.words >= 4 then
      const uint4 piece = load_streaming((const uint4 *)from + 32 * i);
      held.pieces[i] = {{piece.x, piece.y, piece.z, piece.w}};
% else
      held.pieces[i] = from[32 * i];
% end
    }
    UNROLL for (int span = 0; span < ::SPANS; span++)
      held.scalings[span] = scalings_of(panel, chunk * DEPTH + span * DEPTH / SPANS)[threadIdx.x % 32 / 4];
  }

  DEV void prefetch(int panel, int chunk) const {
    UNROLL for (int at = 0; at < CODE_BYTES; at += 1024)
      prefetch_l2(codes_of(nearest(panel), chunk) + (at + threadIdx.x % 32 * 32) % CODE_BYTES);
    if (::SPANS) prefetch_l2(scalings_of(nearest(panel), chunk * DEPTH) + threadIdx.x % 32 / 4);
  }

  // ---- To the product

  DEV void fragment(u32 (&a)[4], const Held &held, int step) const {
    UNROLL for (int i = 0; i < 4; i++) {
      const int word = (4 * step + i) / REGISTERS_IN_WORD, r = (4 * step + i) % REGISTERS_IN_WORD;
% if layout.is_ragged then
      // Any k may begin a group, so each weight looks up its own scale.
      const u32 lane = threadIdx.x % 32, k = held.chunk * DEPTH + 8 * step + i / 2 * 4 + lane % 4;
      const Scaling scaling = scalings_of(held.panel, k)[lane / 4];
% else
      const Scaling scaling = ::SPANS ? held.scalings[step * SPANS / STEPS] : Scaling{};
% end
      const float zero = ${p.zeros and "of_row(scaling.zeros, i % 2)" or 0};
      const u32 codes = held.pieces[word / PIECE_WORDS].words[word % PIECE_WORDS];
      a[i] = dequantise<SCALES_WEIGHTS>(codes, r, of_row(scaling.scales, i % 2), zero);
    }
  }

  // Adds a span's sums, which are for B's rows from `token` on, to the totals.
  template <class B, class Sum, int COUNT>
  DEV void promote(float (&totals)[COUNT], const Sum (&sums)[COUNT], const Held &held, int span, u32 b_stage,
                   u32 token) const {
% if layout.notes > 0 then
    const u32 notes = b_stage + B::NOTES_AT + span * NOTES * B::NOTE_BYTES + 4 * token + threadIdx.x % 4 * 8;
    const auto note = [&](int which, int i) {
      const float2 pair = *shared_pointer<float2>(notes + which * B::NOTE_BYTES + i / 4 * 32);
      return i % 2 ? pair.y : pair.x;
    };
% end
    UNROLL for (int i = 0; i < COUNT; i++) {
      float sum = sums[i];
% if layout.notes == 2 then
      sum = fmaf(-of_row(held.scalings[span].zeros, i & 2), note(1, i), sum);
% end
      const float scale = ${layout.is_grouped and "of_row(held.scalings[span].scales, i & 2)" or 1};
      totals[i] = fmaf(sum${layout.notes > 0 and " * note(0, i)" or ""}, scale, totals[i]);
    }
  }
};
