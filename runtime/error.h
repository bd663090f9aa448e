// The calling thread's error message.
#pragma once

#include "kernsmith.h"

enum { KS_MESSAGE_SIZE = 4096 };

// ks_error() may be among the arguments, to put context around the last message.
__attribute__((format(printf, 1, 2))) void ks_set_error(const char *format, ...);
#define ks_fail(status, ...) (ks_set_error(__VA_ARGS__), (status))

#define KS_TRY(call)              \
  do {                            \
    const ks_status got = (call); \
    if (got) return got;          \
  } while (0)

// Sets a message that offers the nearest of the known names, or all of them when none is near.
ks_status ks_fail_unknown(const char *what, const char *name, const char *const *known, int count);
