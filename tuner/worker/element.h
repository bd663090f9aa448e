// One element of any of DLPack's types, as a double.
#pragma once

#include "kernsmith.h"

bool ks_is_float(DLDataType type);
double ks_element_read(DLDataType type, const void *at);
void ks_element_write(DLDataType type, void *at, double value);
// The most that rounding a number of this size to the type can change it.
double ks_rounding_error(DLDataType type, double size);
