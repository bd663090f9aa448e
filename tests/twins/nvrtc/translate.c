// Rewrites the two things in CUDA C++ that no macro can stand in for:
//   __shared__ T a[n];  becomes a reference into the running block's shared memory
//   __global__ f(...)   gains a twin_kernel_f that tells the driver its bounds, its cluster and how to call it
#include "translate.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct span {
  const char *start, *end;
};
#define SPAN(span) (int)((span).end - (span).start), (span).start

static bool in_word(char c) { return isalnum((unsigned char)c) || c == '_'; }

// A word, a number, a quoted literal or one mark; empty at the end. Line markers and pragmas count as space.
static struct span token_at(const char *at) {
  while (isspace((unsigned char)*at) || *at == '#') at += *at == '#' ? strcspn(at, "\n") : 1;
  const char *end = at;
  if (in_word(*at)) {
    while (in_word(*end) || (*end == '\'' && isdigit((unsigned char)*at))) end++;
  } else if (*at == '"' || *at == '\'') {
    for (end++; *end && *end != *at; end++) end += *end == '\\' && end[1];
    end += *end != 0;
  } else {
    end += *at != 0;
  }
  return (struct span){at, end};
}

static bool is(struct span token, const char *text) {
  return (size_t)(token.end - token.start) == strlen(text) && !strncmp(token.start, text, strlen(text));
}

// A token, or all from an opening bracket to its match.
static struct span item_at(const char *at) {
  struct span item = token_at(at);
  for (int depth = is(item, "(") || is(item, "["); depth && *item.end;) {
    const struct span token = token_at(item.end);
    depth += (is(token, "(") || is(token, "[")) - (is(token, ")") || is(token, "]"));
    item.end = token.end;
  }
  return item;
}

// These two start after their keyword, and return how far they have written.
static const char *rewrite_shared(const char *at, int number, FILE *out) {
  struct span declaration = {at, at};
  while (*declaration.end && !is(token_at(declaration.end), ";")) declaration.end = item_at(declaration.end).end;
  (void)fprintf(out, "struct twin_variables%d {%.*s; }", number, SPAN(declaration));
  int angles = 0;
  for (struct span item = item_at(at); item.start < declaration.end; item = item_at(item.end)) {
    angles += is(item, "<") - is(item, ">");
    const struct span next = token_at(item.end);
    if (!angles && in_word(*item.start) && (is(next, "[") || is(next, ",") || is(next, ";")))
      (void)fprintf(out, "; auto &%.*s = twin_shared_variables<twin_variables%d>().%.*s", SPAN(item), number,
                    SPAN(item));
  }
  return declaration.end;
}

static const char *rewrite_kernel(const char *at, FILE *out, FILE *descriptions) {
  static const char none[] = "()";
  struct span bounds = {none, none + 2}, cluster = bounds;
  for (struct span word = item_at(at); *word.start; word = item_at(word.end)) {
    const struct span next = item_at(word.end);
    if (*next.start != '(' || is(word, "__attribute__")) continue;
    if (!is(word, "__launch_bounds__") && !is(word, "__cluster_dims__")) {
      if (is(token_at(next.end), ";")) break;  // only a declaration
      (void)fprintf(descriptions,
                    "extern \"C\" __attribute__((visibility(\"default\"))) const twin_kernel twin_kernel_%.*s ="
                    " twin_describe<%.*s>(twin_bounds%.*s, twin_cluster%.*s);\n",
                    SPAN(word), SPAN(word), SPAN(bounds), SPAN(cluster));
      break;
    }
    *(is(word, "__launch_bounds__") ? &bounds : &cluster) = next;
    (void)fprintf(out, "%.*s", (int)(word.start - at), at);
    for (const char *c = word.start; c < next.end; c++)
      if (*c == '\n') (void)fputc('\n', out);
    at = word.end = next.end;
  }
  return at;
}

void translate(const char *source, FILE *out) {
  char *descriptions_text = NULL;
  size_t descriptions_size = 0;
  FILE *descriptions = open_memstream(&descriptions_text, &descriptions_size);
  int variables = 0;
  const char *written = source;
  for (struct span token = token_at(source), previous = token; *token.start;
       previous = token, token = token_at(token.end)) {
    const bool shared = is(token, "__shared__");
    if (!shared && !is(token, "__global__")) continue;
    (void)fprintf(out, "%.*s", (int)(token.start - written), written);
    if (shared && is(previous, "extern")) (void)fputs("call_dynamic_shared_instead_of_extern_shared ", out);
    written = token.end =
        shared ? rewrite_shared(token.end, variables++, out) : rewrite_kernel(token.end, out, descriptions);
  }
  (void)fclose(descriptions);
  (void)fprintf(out, "%s\n%s", written, descriptions_text);
  free(descriptions_text);
}
