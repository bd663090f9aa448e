% -- Floats of any of the three types, 16 bytes at a time, for kernels that work along rows. `float` stands for f32.

template <class T>
constexpr int WIDTH = same<T, float> ? 4 : 8;  // elements in 16 bytes

template <class T>
DEV float load_float(const void *row, i64 at) {
  if constexpr (same<T, float>) return ((const float *)row)[at];
  else return to_float<T>(((const u16 *)row)[at]);
}

// Returns the value as it was stored.
template <class T>
DEV float store_float(void *row, i64 at, float value) {
  if constexpr (same<T, float>) return ((float *)row)[at] = value;
  else return to_float<T>(((u16 *)row)[at] = from_float<T>(value));
}

// Piece `index` of a row of `length` elements, with zeros past its end. WHOLE: it is aligned, and all in or all out.
template <class T, bool WHOLE>
DEV uint4 load_piece(const void *row, int index, int length) {
  if (index * WIDTH<T> >= length) return make_uint4(0, 0, 0, 0);
  if constexpr (WHOLE) return ((const uint4 *)row)[index];
  u32 words[4] = {};
  UNROLL for (int i = 0, at = index * WIDTH<T>; i < WIDTH<T>; i++, at++) {
    if (at < length)
      words[i * 4 / WIDTH<T>] |= same<T, float> ? ((const u32 *)row)[at] : (u32)((const u16 *)row)[at] << i % 2 * 16;
  }
  return make_uint4(words[0], words[1], words[2], words[3]);
}

template <class T>
DEV void widen(uint4 piece, float *values) {
  const u32 words[] = {piece.x, piece.y, piece.z, piece.w};
  UNROLL for (int i = 0; i < 4; i++) {
    if constexpr (same<T, float>) {
      values[i] = __uint_as_float(words[i]);
    } else {
      const float2 pair = unpack<T>(words[i]);
      values[2 * i] = pair.x, values[2 * i + 1] = pair.y;
    }
  }
}

template <class T, bool WHOLE>
DEV void store_piece(void *row, int index, int length, const float *v) {
  if (index * WIDTH<T> >= length) return;
  if constexpr (!WHOLE) {
    UNROLL for (int i = 0, at = index * WIDTH<T>; i < WIDTH<T>; i++, at++) {
      if (at < length) store_float<T>(row, at, v[i]);
    }
  } else if constexpr (same<T, float>) {
    ((float4 *)row)[index] = make_float4(v[0], v[1], v[2], v[3]);
  } else {
    ((uint4 *)row)[index] =
        make_uint4(pack<T>(v[0], v[1]), pack<T>(v[2], v[3]), pack<T>(v[4], v[5]), pack<T>(v[6], v[7]));
  }
}
