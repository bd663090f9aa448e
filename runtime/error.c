#include "error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "text.h"

static _Thread_local char message[KS_MESSAGE_SIZE];

const char *ks_error(void) { return message; }

void ks_set_error(const char *format, ...) {
  char text[KS_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy(message, text, strlen(text) + 1);
}

static int edit_distance(const char *a, const char *b) {
  enum { LONGEST = 63 };
  const int length = (int)strnlen(b, LONGEST);
  int row[LONGEST + 1];
  for (int j = 0; j <= length; j++) row[j] = j;
  for (int i = 0; a[i] && i < LONGEST; i++) {
    int diagonal = row[0]++;
    for (int j = 1; j <= length; j++) {
      const int replaced = diagonal + (a[i] != b[j - 1]);
      diagonal = row[j];
      row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
    }
  }
  return row[length];
}

ks_status ks_fail_unknown(const char *what, const char *name, const char *const *known, int count) {
  ks_text all = {""};
  const char *nearest = NULL;
  int least = MIN((int)strnlen(name, 64) / 2 + 1, 4);
  for (int i = 0; i < count; i++) {
    ks_append(&all, "%s%s", i ? ", " : "", known[i]);
    const int distance = edit_distance(name, known[i]);
    if (distance < least) least = distance, nearest = known[i];
  }
  if (!nearest) return ks_fail(KS_BAD_PROBLEM, "unknown %s '%.64s' (known: %s)", what, name, all.text);
  return ks_fail(KS_BAD_PROBLEM, "unknown %s '%.64s'; did you mean '%s'? (known: %s)", what, name, nearest, all.text);
}
