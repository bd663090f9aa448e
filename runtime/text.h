// Short strings held by value: paths, names and parts of messages.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
  char text[PATH_MAX + 1];  // one more than a path may have, so that a path cut short opens nothing
} ks_text;

__attribute__((format(printf, 1, 2))) ks_text ks_format(const char *format, ...);
__attribute__((format(printf, 2, 3))) void ks_append(ks_text *to, const char *format, ...);
// Appends a space and the word, quoted for a shell.
void ks_append_quoted(ks_text *to, const char *word);
// Takes the next entry of a list separated by `separator`, skipping empty ones. The list may be NULL.
bool ks_next_entry(const char **list, char separator, ks_text *entry);
// NULL when the variable is unset or empty.
const char *ks_setting(const char *name);
// Sixteen hexadecimal digits.
ks_text ks_checksum(const void *data, size_t size);
