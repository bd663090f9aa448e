// Comparing two variants that were timed in the same rounds.
#pragma once

#include <stdbool.h>

// The median of rival / holder.
double ks_time_ratio(const double *holder, const double *rival, int rounds);
// Whether the rival is faster by more than the noise.
bool ks_clearly_wins(const double *holder, const double *rival, int rounds);
