#include "element.h"

#include <string.h>

#include "templates/lib/oracle.h"

enum { DL_BOOL = 6, DL_E4M3 = 10, DL_E8M0 = 14 };  // newer than some DLPack headers

bool ks_is_float(DLDataType type) { return type.code == kDLFloat || type.code == kDLBfloat || type.code == DL_E4M3; }

static ks_minifloat format_of(DLDataType type) {
  if (type.bits == 32) return (ks_minifloat){23, -126, 0x1.fffffep127};
  return type.code == kDLFloat ? KS_F16 : type.code == kDLBfloat ? KS_BF16 : KS_E4M3;
}

double ks_element_read(DLDataType type, const void *at) {
  if (type.code == kDLFloat && type.bits == 32) return *(const float *)at;
  uint64_t code = 0;
  memcpy(&code, at, type.bits / 8);
  if (ks_is_float(type)) return ks_minifloat_value(format_of(type), code, type.bits);
  if (type.code == DL_E8M0) return ldexp(1, (int)code - 127);
  const int unused = 64 - type.bits;
  return type.code == kDLInt ? (double)((int64_t)(code << unused) >> unused) : (double)code;
}

void ks_element_write(DLDataType type, void *at, double value) {
  int64_t code = (int64_t)floor(value);
  if (ks_is_float(type)) code = ks_minifloat_code(format_of(type), value, type.bits);
  if (type.code == DL_E8M0) code = ilogb(value) + 127;
  if (type.code == DL_BOOL) code &= 1;
  memcpy(at, &code, type.bits / 8);
}

double ks_rounding_error(DLDataType type, double size) {
  return ks_is_float(type) ? ks_minifloat_step(format_of(type), size) / 2 : 0;
}
