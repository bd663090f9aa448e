% include("targets/x86.h")

// The registers are named by number. Loads and stores say that they touch memory, or gcc drops the stores that fill it.
#define MATRIX_ZERO(to) __asm__ volatile("tilezero %%tmm%c0" : : "i"(to))
#define MATRIX_LOAD(to, from, stride) \
  __asm__ volatile("tileloadd (%1,%2,1), %%tmm%c0" : : "i"(to), "r"(from), "r"((int64_t)(stride)) : "memory")
#define MATRIX_STORE(from, to, stride) \
  __asm__ volatile("tilestored %%tmm%c0, (%1,%2,1)" : : "i"(from), "r"(to), "r"((int64_t)(stride)) : "memory")
// sums += x * w. For int8, x is signed and w is not.
#define MATRIX_DOT_BF16(sums, x, w) \
  __asm__ volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(x), "i"(w))
#define MATRIX_DOT_INT8(sums, x, w) \
  __asm__ volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(x), "i"(w))

// Registers 0 to 3 hold 16 by 16 sums; 4 and 5 hold 16 rows of x, `x_bytes` long; 6 and 7 the weights that go with
// them.
PRIMITIVE void matrix_begin(int x_bytes) {
  const struct {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
  } shapes = {
      .palette = 1,
      .row_bytes = {64, 64, 64, 64, x_bytes, x_bytes, 64, 64},
      .rows = {16, 16, 16, 16, 16, 16, x_bytes / 4, x_bytes / 4},
  };
  __asm__ volatile("ldtilecfg (%0)" : : "r"(&shapes) : "memory");
}

// Otherwise every context switch would save 8 KiB of registers.
PRIMITIVE void matrix_end(void) { __asm__ volatile("tilerelease" : :); }
