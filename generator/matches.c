#include "matches.h"

#include <glob.h>
#include <string.h>

#include "runtime/text.h"

json *ks_matches(const char *folder, const char *pattern) {
  json *paths = json_object_new_array();
  ks_text literal = {""};
  for (const char *c = folder; *c; c++) ks_append(&literal, strchr("*?[\\", *c) ? "\\%c" : "%c", *c);
  glob_t found;
  if (glob(ks_format("%s/%s", literal.text, pattern).text, 0, NULL, &found)) return paths;
  for (size_t i = 0; i < found.gl_pathc; i++)
    json_object_array_add(paths, json_object_new_string(found.gl_pathv[i] + strlen(folder) + 1));
  globfree(&found);
  return paths;
}
