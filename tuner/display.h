// What the commands print: results on stdout, progress on stderr.
#pragma once

#include "runtime/json.h"
#include "runtime/text.h"

// A table is a list of rows, and a row a list of cells. `alignment` has an l or an r for each column.
// A row of one cell is a heading, and takes no part in the columns.
void ks_add_row(json *table, const char *const *cells);
#define KS_ROW(table, ...) ks_add_row(table, (const char *const[]){__VA_ARGS__, NULL})
void ks_print_table(const json *table, const char *alignment);
void ks_print_json(json *value);

ks_text ks_duration(double microseconds);
// "name: problem", as a workload file has it.
ks_text ks_item_line(const json *item);
// "avx2, threads: 8", from {"device", "target", "threads"}.
ks_text ks_setting_text(const json *machine);

// A bar on a terminal; elsewhere a line whenever `what` changes.
void ks_progress(double fraction, const char *what, const char *detail);
void ks_progress_end(void);
