// What every measurement shares.
#pragma once

#include <stdint.h>

#include "runtime/json.h"

// Repeats a call for at least a millisecond, and gives the seconds that each took.
double ks_seconds_each(void (*call)(void *data), void *data);
// A time as records and reports hold it.
json *ks_microseconds(double seconds);
// Reorders the values.
double ks_median(double *values, int count);
// How many copies of some weights it takes for each to have left the caches before its next turn.
int64_t ks_rotation_count(int64_t bytes);
// A working set that no cache holds.
int64_t ks_uncached_bytes(void);
