#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

ks_text ks_format(const char *format, ...) {
  ks_text result;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(result.text, sizeof result.text, format, arguments);
  va_end(arguments);
  return result;
}

void ks_append(ks_text *to, const char *format, ...) {
  const size_t used = strlen(to->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(to->text + used, sizeof to->text - used, format, arguments);
  va_end(arguments);
}

void ks_append_quoted(ks_text *to, const char *word) {
  ks_append(to, " '");
  for (; *word; word++) ks_append(to, *word == '\'' ? "%c\\''" : "%c", *word);
  ks_append(to, "'");
}

bool ks_next_entry(const char **list, char separator, ks_text *entry) {
  if (!*list) return false;
  while (**list == separator) ++*list;
  const char *start = *list;
  *list = strchrnul(start, separator);
  snprintf(entry->text, sizeof entry->text, "%.*s", (int)(*list - start), start);
  return *list > start;
}

const char *ks_setting(const char *name) {
  const char *value = secure_getenv(name);
  return value && *value ? value : NULL;
}

ks_text ks_checksum(const void *data, size_t size) {
  return ks_format("%016llx", (unsigned long long)XXH3_64bits(data, size));
}
