// The narrow number formats, worked out from their fields, and arithmetic on bits.
#include <math.h>

#include "state.h"

static const struct {
  int exponent_bits, mantissa_bits;
  unsigned largest, overflow;  // the codes of the largest finite value, and of anything beyond it
} formats[] = {
    [TWIN_BF16] = {8, 7, 0x7f7f, 0x7f80}, [TWIN_F16] = {5, 10, 0x7bff, 0x7c00}, [TWIN_E4M3] = {4, 3, 0x7e, 0x7e}};

float decoded[TWIN_S8 + 1][1 << 16];

static unsigned sign_bit(enum twin_format format) {
  return 1U << (formats[format].exponent_bits + formats[format].mantissa_bits);
}
static int least_exponent(enum twin_format format) { return 2 - (1 << (formats[format].exponent_bits - 1)); }

static float size_of(enum twin_format format, unsigned code) {
  if (code > formats[format].largest) return code == formats[format].overflow ? INFINITY : NAN;
  const int mantissa_bits = formats[format].mantissa_bits, field = (int)(code >> mantissa_bits);
  const int above_least = field ? field - 1 : 0;
  return ldexpf((float)(code - (above_least << mantissa_bits)), least_exponent(format) + above_least - mantissa_bits);
}

__attribute__((constructor)) static void tabulate(void) {
  for (enum twin_format format = TWIN_BF16; format < TWIN_S8; format++)
    for (unsigned code = 0; code < sign_bit(format); code++) {
      decoded[format][code] = size_of(format, code);
      decoded[format][code | sign_bit(format)] = -decoded[format][code];
    }
  for (int code = 0; code < 256; code++) decoded[TWIN_S8][code] = (float)(code < 128 ? code : code - 256);
}

float twin_decode(enum twin_format format, unsigned bits) { return decoded[format][bits]; }

unsigned twin_encode(enum twin_format format, double value) {
  if (format == TWIN_S8) return isnan(value) ? 0 : (uint8_t)(int)rint(fmin(fmax(value, -128), 127));
  if (isnan(value)) return sign_bit(format) - 1;
  const unsigned sign = signbit(value) ? sign_bit(format) : 0;
  const double size = fabs(value);
  if (isinf(size)) return sign | formats[format].overflow;
  const int mantissa_bits = formats[format].mantissa_bits, least = least_exponent(format);
  const int exponent = size && ilogb(size) > least ? ilogb(size) : least;
  const unsigned code = ((exponent - least) << mantissa_bits) + (unsigned)rint(ldexp(size, mantissa_bits - exponent));
  return sign | (code > formats[format].largest ? formats[format].overflow : code);
}

unsigned twin_fma2(enum twin_format format, unsigned a, unsigned b, unsigned c) {
  const float *value = decoded[format];
  unsigned pair = 0;
  for (int shift = 0; shift < 32; shift += 16) {
    const double product = (double)value[a >> shift & 0xffff] * value[b >> shift & 0xffff];
    pair |= twin_encode(format, product + value[c >> shift & 0xffff]) << shift;
  }
  return pair;
}

unsigned twin_lop3(unsigned a, unsigned b, unsigned c, unsigned table) {
  unsigned result = 0;
  for (int row = 0; row < 8; row++)
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

unsigned twin_prmt(unsigned a, unsigned b, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; i++, selector >>= 4) {
    const unsigned byte = (selector & 4 ? b : a) >> 8 * (selector & 3) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}
