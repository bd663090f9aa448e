#include "display.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

void ks_add_row(json *table, const char *const *cells) {
  json *row = json_object_new_array();
  for (; *cells; cells++) json_object_array_add(row, json_object_new_string(*cells));
  json_object_array_add(table, row);
}

void ks_print_table(const json *table, const char *alignment) {
  int widths[16] = {0};
  JSON_EACH (row, table)
    for (int i = 0; i < json_count(row) && json_count(row) > 1; i++)
      widths[i] = MAX(widths[i], json_object_get_string_len(json_item(row, i)));
  JSON_EACH (row, table) {
    for (int i = 0, last = json_count(row) - 1; i <= last; i++) {
      const int width = !last ? 0 : alignment[i] == 'r' ? widths[i] : i < last ? -widths[i] : 0;
      printf("%s%*s", last ? "  " : "", width, json_string(json_item(row, i)));
    }
    putchar('\n');
  }
}

void ks_print_json(json *value) {
  puts(json_object_to_json_string_ext(
      value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE));
}

ks_text ks_duration(double microseconds) {
  if (microseconds >= 1e4) return ks_format("%.1f ms", microseconds / 1e3);
  return ks_format("%.*f us", microseconds < 10 ? 2 : microseconds < 100, microseconds);
}

ks_text ks_setting_text(const json *machine) {
  return ks_format("%s, %s: %s", json_text(machine, "target"),
                   strcmp(json_text(machine, "device"), "cuda") ? "threads" : "multiprocessors",
                   json_text(machine, "threads"));
}

ks_text ks_item_line(const json *item) {
  const char *name = json_text(item, "name");
  return ks_format("%s%s%s", name, *name ? ": " : "", json_text(item, "problem"));
}

static ks_text shown;

void ks_progress(double fraction, const char *what, const char *detail) {
  enum { BAR = 20 };
  struct winsize terminal;
  if (!ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal)) {
    const int filled = (int)(fraction * BAR), width = terminal.ws_col ? terminal.ws_col - 1 : 79;
    const ks_text line =
        ks_format("[%-*.*s] %3.0f%%  %-6s %s", BAR, filled, "####################", 100 * fraction, detail, what);
    fprintf(stderr, "\r%.*s\033[K", width, line.text);
  } else if (strcmp(what, shown.text) != 0) {
    fprintf(stderr, "%3.0f%%  %s\n", 100 * fraction, what);
  }
  shown = ks_format("%s", what);
}

void ks_progress_end(void) {
  if (*shown.text && isatty(STDERR_FILENO)) fputs("\r\033[K", stderr);
  *shown.text = '\0';
}
