// Elements of any float type, and a matrix of them that threads read and write one or two at a time.
typedef float f32;

template <class T>
constexpr int BYTES_OF = same<T, f32> ? 4 : same<T, bf16> || same<T, f16> ? 2 : 1;
template <class T>
struct BitsOf {
  typedef u16 One;
  typedef u32 Pair;
};
template <>
struct BitsOf<f32> {
  typedef u32 One;
  typedef float2 Pair;
};
template <class T>
using Bits = typename BitsOf<T>::One;
template <class T>
using Pair = typename BitsOf<T>::Pair;

DEV constexpr int parts(int whole, int each) { return (whole + each - 1) / each; }

template <class T>
DEV float decode(Bits<T> bits) {
  if constexpr (same<T, f32>) return __uint_as_float(bits);
  else return to_float<T>(bits);
}
template <class T>
DEV Bits<T> encode(float value) {
  if constexpr (same<T, f32>) return __float_as_uint(value);
  else return from_float<T>(value);
}
template <class T>
DEV float2 decode_pair(Pair<T> pair) {
  if constexpr (same<T, f32>) return pair;
  else return unpack<T>(pair);
}
template <class T>
DEV Pair<T> encode_pair(float2 values) {
  if constexpr (same<T, f32>) return values;
  else return pack<T>(values.x, values.y);
}

// A thread's values come FILLED (1 or 2) to a float2, and where(i) is the {row, column} of the i-th of those.
// Whatever lies outside the matrix is left alone.
template <class T, int FILLED = 2>
struct Window {
  char *data;
  i64 stride;
  int rows, columns;

  DEV Bits<T> *at(int2 cell) const { return (Bits<T> *)(data + (i64)cell.y * BYTES_OF<T> + (u32)cell.x * stride); }
  DEV bool holds(int2 cell, int further = 0) const { return cell.x < rows && cell.y + further < columns; }
  DEV bool is_paired() const { return FILLED == 2 && columns % 2 == 0 && ((u64)data | stride) % sizeof(Pair<T>) == 0; }

  // All the loads start before any is used.
  template <int COUNT, class Where>
  DEV void add_to(float2 (&values)[COUNT], float times, Where where) const {
    const auto add = [&](int i, float2 more) {
      values[i] = {fmaf(more.x, times, values[i].x), fmaf(more.y, times, values[i].y)};
    };
    if (is_paired()) {
      Pair<T> pairs[COUNT] = {};
      UNROLL for (int i = 0; i < COUNT; i++)
        if (holds(where(i))) pairs[i] = *(const Pair<T> *)at(where(i));
      UNROLL for (int i = 0; i < COUNT; i++) add(i, decode_pair<T>(pairs[i]));
    } else {
      Bits<T> bits[COUNT][2] = {};
      UNROLL for (int i = 0; i < COUNT; i++)
        UNROLL for (int j = 0; j < FILLED; j++)
          if (holds(where(i), j)) bits[i][j] = at(where(i))[j];
      UNROLL for (int i = 0; i < COUNT; i++) add(i, {decode<T>(bits[i][0]), decode<T>(bits[i][1])});
    }
  }

  template <int COUNT, class Where>
  DEV void store(const float2 (&values)[COUNT], Where where) const {
    if (is_paired()) {
      UNROLL for (int i = 0; i < COUNT; i++)
        if (holds(where(i))) *(Pair<T> *)at(where(i)) = encode_pair<T>(values[i]);
    } else {
      UNROLL for (int i = 0; i < COUNT; i++)
        UNROLL for (int j = 0; j < FILLED; j++)
          if (holds(where(i), j)) at(where(i))[j] = encode<T>(j ? values[i].y : values[i].x);
    }
  }
};
