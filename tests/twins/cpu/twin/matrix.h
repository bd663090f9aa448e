% -- AMX in plain C, by Intel's definitions. Where the hardware raises an exception, these trap.
typedef struct {
  uint8_t palette, start_row, reserved[14];
  uint16_t row_bytes[16];
  uint8_t rows[16];
} MatrixShapes;

static _Thread_local MatrixShapes matrix_shapes;
static _Thread_local uint8_t matrices[8][16][64];

PRIMITIVE void demand(bool condition) {
  if (!condition) __builtin_trap();
}

TWIN twin_ldtilecfg(const void *from) {
  __builtin_memcpy(&matrix_shapes, from, sizeof matrix_shapes);
  demand(matrix_shapes.palette == 1 && !matrix_shapes.start_row);
  EACH(14) demand(!matrix_shapes.reserved[i]);
  EACH(16) demand(matrix_shapes.rows[i] <= (i < 8 ? 16 : 0) && matrix_shapes.row_bytes[i] <= (i < 8 ? 64 : 0));
  __builtin_memset(matrices, 0, sizeof matrices);
}
TWIN twin_tilerelease(void) { matrix_shapes = (MatrixShapes){0}; }

PRIMITIVE int rows_of(int matrix) {
  demand(matrix_shapes.rows[matrix] && matrix_shapes.row_bytes[matrix] % 4 == 0);
  return matrix_shapes.rows[matrix];
}

TWIN twin_tilezero(int to) { EACH(rows_of(to)) __builtin_memset(matrices[to][i], 0, 64); }
TWIN twin_tileloadd(int to, const void *from, int64_t stride, int scale) {
  EACH(rows_of(to))
  __builtin_memcpy(matrices[to][i], (const char *)from + i * stride * scale, matrix_shapes.row_bytes[to]);
}
TWIN twin_tilestored(void *to, int64_t stride, int scale, int from) {
  EACH(rows_of(from))
  __builtin_memcpy((char *)to + i * stride * scale, matrices[from][i], matrix_shapes.row_bytes[from]);
}

// How many groups of four bytes a row of `a` has.
PRIMITIVE int depth_of(int to, int a, int b) {
  demand(to != a && to != b && a != b && rows_of(to) == rows_of(a));
  demand(matrix_shapes.row_bytes[to] == matrix_shapes.row_bytes[b] && matrix_shapes.row_bytes[a] / 4 == rows_of(b));
  return rows_of(b);
}

TWIN twin_tdpbsud(int to, int a, int b) {
  for (int row = 0, depth = depth_of(to, a, b); row < rows_of(to); row++)
    for (int k = 0; k < 4 * depth; k++)
      EACH(matrix_shapes.row_bytes[to] / 4)
      ((uint32_t *)matrices[to][row])[i] += (int8_t)matrices[a][row][k] * matrices[b][k / 4][4 * i + k % 4];
}

// The even and the odd products are summed apart, and only then added.
PRIMITIVE float bf16_in(const uint8_t *row, int index) {
  return flushed(((vec)((uvec){((const uint16_t *)row)[index]} << 16))[0]);
}
TWIN twin_tdpbf16ps(int to, int a, int b) {
  for (int row = 0, depth = depth_of(to, a, b); row < rows_of(to); row++)
    EACH(matrix_shapes.row_bytes[to] / 4) {
      float halves[2] = {0}, *sum = (float *)matrices[to][row] + i;
      for (int k = 0; k < 2 * depth; k++)
        halves[k % 2] =
            flushed(fmaf(bf16_in(matrices[a][row], k), bf16_in(matrices[b][k / 2], 2 * i + k % 2), halves[k % 2]));
      *sum = flushed(*sum + flushed(halves[0] + halves[1]));
    }
}
