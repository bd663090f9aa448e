#include "stopwatch.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "generator/interrupt.h"
#include "runtime/text.h"

double ks_seconds_each(void (*call)(void *data), void *data) {
  const double began = ks_now();
  for (int64_t calls = 0;;) {
    for (int64_t batch = 1 + calls / 4; batch; batch--, calls++) call(data);
    const double spent = ks_now() - began;
    if (spent >= 1e-3) return spent / (double)calls;
  }
}

json *ks_microseconds(double seconds) {
  return json_object_new_double_s(seconds * 1e6, ks_format("%.3f", seconds * 1e6).text);
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double ks_median(double *values, int count) {
  qsort(values, count, sizeof *values, ascending);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

int64_t ks_uncached_bytes(void) {
  static int64_t bytes;  // sysconf asks the CPU, which is slow under a hypervisor
  if (!bytes) {
    const int64_t last_level = sysconf(_SC_LEVEL3_CACHE_SIZE);
    bytes = MIN(MAX(4 * last_level, 128 << 20), 512 << 20);
  }
  return bytes;
}

int64_t ks_rotation_count(int64_t bytes) { return 1 + ks_uncached_bytes() / MAX(bytes, 16 << 10); }
