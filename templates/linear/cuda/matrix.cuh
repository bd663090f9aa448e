// A strided matrix as an operand. Products go along k in chunks, which are 128 bytes of an operand's row and four
// steps of a tensor core. The operand A is held in registers, in panels of 16 rows; B is read from shared memory.
% include("lib/floats.cuh")
% include("linear/cuda/window.cuh")

enum { LINE = 128, STEPS = 4, PANEL = 16 };

// Dynamic shared memory from its first whole line on: launch with a line to spare.
DEV u32 first_line() { return (shared_address(dynamic_shared()) + LINE - 1) / LINE * LINE; }

// Where a part of a product begins: in the batch, among A's rows and among B's.
struct Place {
  int batch, a, b;
};

// ROWS rows of one chunk in shared memory: lines of 128 bytes, swizzled as TMA does it. A line runs along k, or with
// TRANSPOSED along the rows, in square slabs.
template <class T, int ROWS, bool TRANSPOSED>
struct Staged {
  typedef T Operand;
  static constexpr int SIZE = BYTES_OF<T>, DEPTH = LINE / SIZE;
  static constexpr int BYTES = (TRANSPOSED && ROWS < DEPTH ? DEPTH : ROWS) * LINE;
  static constexpr bool IS_TRANSPOSED = TRANSPOSED, IS_CONSTANT = false, IS_PROMOTED = false;

  static DEV u32 offset(u32 line, u32 byte) { return line * LINE + (byte ^ line % 8 * 16); }
  static DEV u32 element(u32 row, u32 k) {
    return TRANSPOSED ? offset(row / DEPTH * DEPTH + k, row % DEPTH * SIZE) : offset(row, k * SIZE);
  }

  // Blocks of 8 rows by half a step. Each lane says which of them its own group of eight lanes names.
  template <int COUNT>
  static DEV void load_blocks(u32 *words, u32 stage, u32 row, u32 half_step) {
    const u32 k = half_step * DEPTH / 8, line = threadIdx.x % 8;
    ldmatrix<COUNT, TRANSPOSED>(words, stage + (TRANSPOSED ? element(row, k + line) : element(row + line, k)));
  }

  // ---- As B

  // mma's b0 and b1 for each of TILES (1 or 2) tiles of 8 rows.
  template <int TILES>
  static DEV void load_tiles(u32 *words, u32 stage, u32 row, int step) {
    load_blocks<2 * TILES>(words, stage, row + threadIdx.x / 16 % TILES * 8, 2 * step + threadIdx.x / 8 % 2);
  }
  static DEV float4 load_floats(u32 stage, u32 row, u32 k) {
    const auto at = [&](int i) { return shared_pointer<float>(stage + element(row, k + i)); };
    return TRANSPOSED ? float4{*at(0), *at(1), *at(2), *at(3)} : *(float4 *)at(0);
  }

  // ---- As A

  struct Held {
    u32 words[STEPS][4];
  };
  DEV void read(Held &held, u32 stage, Place, u32 row, int, int step) const {
    const u32 lane = threadIdx.x % 32;
    if constexpr (TRANSPOSED && SIZE == 4) {
      UNROLL for (int i = 0; i < 4; i++) {
        const u32 at = element(row + lane / 4 + i % 2 * 8, 8 * step + lane % 4 + i / 2 * 4);
        held.words[step][i] = *shared_pointer<u32>(stage + at);
      }
    } else {
      load_blocks<4>(held.words[step], stage, row + lane / 8 % 2 * 8, 2 * step + lane / 16);
    }
  }
  DEV void fragment(u32 (&a)[4], const Held &held, int step) const {
    UNROLL for (int i = 0; i < 4; i++) a[i] = held.words[step][i];
  }
};

// The usual `Lines`. Another one may gather rows from anywhere; what it gives past the last is not read.
struct Strided {
  const char *data;
  i64 stride;
  DEV const char *operator()(int line) const { return data + line * stride; }
  DEV bool is_aligned() const { return ((u64)data | stride) % 16 == 0; }
};

// Fetched with cp.async, or where it is not aligned to 16 bytes, element by element. Past its edges come zeros.
template <class T, int ROWS, bool TRANSPOSED = false, class Lines = Strided>
struct Matrix : Staged<T, ROWS, TRANSPOSED> {
  typedef Staged<T, ROWS, TRANSPOSED> Base;
  Lines lines;
  int rows, depth;
  bool is_aligned;

  // 16 bytes of a stage, and how many of them exist.
  struct Piece {
    u32 offset;
    const char *from;
    int bytes;
  };
  // THREADS neighbouring threads share a chunk, and each has a piece in each turn.
  template <int THREADS>
  static constexpr int TURNS = parts(Base::BYTES, 16 * THREADS);
  template <int THREADS, class Visit>
  DEV void for_piece(int first, int chunk, int turn, Visit visit) const {
    constexpr int DEPTH = Base::DEPTH, SIZE = Base::SIZE;
    const int piece = threadIdx.x % 8, staged = threadIdx.x % THREADS / 8 + turn * THREADS / 8;
    if (Base::BYTES % (16 * THREADS) && staged >= Base::BYTES / LINE) return;
    const int line = TRANSPOSED ? chunk * DEPTH + staged % DEPTH : first + staged;
    const int along = (TRANSPOSED ? first + staged / DEPTH * DEPTH : chunk * DEPTH) + piece * 16 / SIZE;
    const int count = TRANSPOSED ? depth : rows, length = TRANSPOSED ? rows : depth;
    const int bytes = !TRANSPOSED && depth % DEPTH == 0 ? 16 : max(0, min(length - along, 16 / SIZE)) * SIZE;
    visit({Base::offset(staged, 16 * piece), lines(line) + (i64)along * SIZE, line < count ? bytes : 0});
  }

  template <int THREADS>
  DEV void fetch(u32 stage, int first, int chunk) const {
    const auto whole = [&](Piece piece) { cp_async(stage + piece.offset, piece.from, piece.bytes); };
    const auto by_elements = [&](Piece piece) {
      *shared_pointer<uint4>(stage + piece.offset) = load_piece<T, false>(piece.from, 0, piece.bytes / Base::SIZE);
    };
    if (is_aligned) {
      UNROLL for (int turn = 0; turn < TURNS<THREADS>; turn++) for_piece<THREADS>(first, chunk, turn, whole);
    } else {
      NO_UNROLL for (int turn = 0; turn < TURNS<THREADS>; turn++) for_piece<THREADS>(first, chunk, turn, by_elements);
    }
  }

  // Harmless while an earlier kernel still writes the matrix, as all writes pass through L2.
  template <int THREADS>
  DEV void prefetch(int first, int chunk) const {
    UNROLL for (int turn = 0; turn < TURNS<THREADS>; turn++)
      for_piece<THREADS>(first, chunk, turn, [](Piece piece) {
        if (piece.bytes) prefetch_l2(piece.from);
      });
  }
};

// Copies a contiguous run of at most MOST bytes, aligned to 16 throughout.
template <int THREADS, int MOST>
DEV void fetch_run(u32 to, const char *from, int bytes) {
  UNROLL for (int turn = 0; turn < parts(MOST, 16 * THREADS); turn++) {
    const int at = 16 * (turn * THREADS + threadIdx.x % THREADS);
    if (at < bytes) cp_async(to + at, from + at);
  }
}
