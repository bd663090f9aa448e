#include "problem.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define SPACES " \t\r\n"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

static ks_status take_word(const char **text, const char *ends, const char *letters, char word[KS_LONGEST_WORD]) {
  const int length = (int)strcspn(*text, ends);
  if (length >= KS_LONGEST_WORD) return ks_fail(KS_BAD_PROBLEM, "'%.24s...' is too long", *text);
  for (int i = 0; i < length; i++)
    word[i] = (char)((*text)[i] >= 'A' && (*text)[i] <= 'Z' ? (*text)[i] + 32 : (*text)[i]);
  word[length] = '\0';
  const unsigned char odd = word[strspn(word, letters)];
  if (odd > 126 || (odd && odd < 32)) return ks_fail(KS_BAD_PROBLEM, "a problem cannot hold the byte 0x%02x", odd);
  if (odd) return ks_fail(KS_BAD_PROBLEM, "unexpected '%c' in '%s'", odd, word);
  *text += length;
  *text += strspn(*text, SPACES);
  return KS_OK;
}

ks_status ks_problem_split(const char *text, ks_problem *problem) {
  problem->count = 0;
  text += strspn(text, SPACES);
  KS_TRY(take_word(&text, SPACES "=", NAME_LETTERS, problem->op));
  if (!*problem->op || *text == '=')
    return ks_fail(KS_BAD_PROBLEM, "a problem starts with its operator, as in 'OP KEY=VALUE ...'");
  while (*text) {
    ks_key key = {0};
    KS_TRY(take_word(&text, SPACES "=", NAME_LETTERS, key.name));
    if (*text != '=' || !*key.name)
      return ks_fail(KS_BAD_PROBLEM, "expected KEY=VALUE at '%s'", *key.name ? key.name : "=");
    text += 1 + strspn(text + 1, SPACES);
    KS_TRY(take_word(&text, SPACES "=", NAME_LETTERS ".+-", key.value));
    if (!*key.value || *text == '=') return ks_fail(KS_BAD_PROBLEM, "%s has no value", key.name);
    if (ks_problem_key(problem, key.name)) return ks_fail(KS_BAD_PROBLEM, "%s is given twice", key.name);
    if (problem->count == KS_MAX_KEYS) return ks_fail(KS_BAD_PROBLEM, "a problem has at most %d keys", KS_MAX_KEYS);
    problem->keys[problem->count++] = key;
  }
  return KS_OK;
}

const ks_key *ks_problem_key(const ks_problem *problem, const char *name) {
  for (int i = 0; i < problem->count; i++)
    if (!strcmp(problem->keys[i].name, name)) return &problem->keys[i];
  return NULL;
}

static ks_status resolve_whole(ks_key *key) {
  char *end;
  key->low = key->high = strtoll(key->value, &end, 10);
  if (key->is_size && !strncmp(end, "..", 2)) key->high = strtoll(end + 2, &end, 10), key->is_fixed = false;
  if (*end || key->low < key->is_size || key->low > key->high || key->high > KS_LARGEST_SIZE)
    return ks_fail(KS_BAD_PROBLEM, "%s=%s: %s must be a whole number from %d to %d%s", key->name, key->value, key->name,
                   key->is_size, KS_LARGEST_SIZE, key->is_size ? ", or a range such as 1..512" : "");
  snprintf(key->value, sizeof key->value, key->is_fixed ? "%" PRId64 : "%" PRId64 "..%" PRId64, key->low, key->high);
  return KS_OK;
}

// json-c reads and writes numbers the same way whatever the host's locale.
static ks_status resolve_real(ks_key *key) {
  const char *digits = key->value + (*key->value == '-' || *key->value == '+');
  AUTO_JSON *read =
      json_tokener_parse(ks_format("[%s%s%s]", *key->value == '-' ? "-" : "", *digits == '.' ? "0" : "", digits).text);
  const double number = json_object_get_double(json_item(read, 0));
  const bool is_cut_short = strchr("e+-", key->value[strlen(key->value) - 1]);  // json-c takes "1e"
  if (!read || is_cut_short || (!isdigit((unsigned char)*digits) && *digits != '.') || !isfinite((float)number))
    return ks_fail(KS_BAD_PROBLEM, "%s=%s: %s must be a finite number", key->name, key->value, key->name);
  AUTO_JSON *written = json_object_new_double(number);
  json_object_set_serializer(written, json_object_double_to_json_string, "%.9g", NULL);
  snprintf(key->value, sizeof key->value, "%s", json_string(written));
  return KS_OK;
}

static ks_status resolve_choice(const ks_key *key, const json *values) {
  const char *known[KS_MAX_KEYS];
  int count = 0;
  for (; count < json_count(values) && count < KS_MAX_KEYS; count++) {
    known[count] = json_string(json_item(values, count));
    if (!strcmp(known[count], key->value)) return KS_OK;
  }
  return ks_fail_unknown(key->name, key->value, known, count);
}

static ks_status resolve_value(ks_key *key, const json *declaration) {
  const char *kind = json_text(declaration, "kind");
  key->is_fixed = true;
  key->is_size = !strcmp(kind, "size");
  if (!strcmp(kind, "choice")) return resolve_choice(key, json_member(declaration, "values"));
  return strcmp(kind, "real") ? resolve_whole(key) : resolve_real(key);
}

static ks_status check_names(const ks_problem *problem, const json *declared) {
  const char *known[KS_MAX_KEYS];
  int count = 0;
  for (; count < json_count(declared) && count < KS_MAX_KEYS; count++)
    known[count] = json_text(json_item(declared, count), "name");
  for (int i = 0; i < problem->count; i++) {
    int at = 0;
    while (at < count && strcmp(known[at], problem->keys[i].name) != 0) at++;
    if (at == count) return ks_fail_unknown(ks_format("%s key", problem->op).text, problem->keys[i].name, known, count);
  }
  return KS_OK;
}

ks_status ks_problem_resolve(ks_problem *problem, const json *declared) {
  KS_TRY(check_names(problem, declared));
  const ks_problem given = *problem;
  problem->count = 0;
  JSON_EACH (declaration, declared) {
    const ks_key *found = ks_problem_key(&given, json_text(declaration, "name"));
    if (!found || ks_problem_key(problem, found->name)) continue;
    ks_key key = *found, usual = *found;
    KS_TRY(resolve_value(&key, declaration));
    const ks_key *leader = ks_problem_key(problem, json_text(declaration, "follows"));
    snprintf(usual.value, sizeof usual.value, "%s", leader ? leader->value : json_text(declaration, "default"));
    if (*usual.value) KS_TRY(resolve_value(&usual, declaration));
    if (strcmp(key.value, usual.value) != 0 && !json_member(declaration, "ignored"))
      problem->keys[problem->count++] = key;
  }
  return KS_OK;
}

ks_text ks_problem_text(const ks_problem *problem, bool with_ranges) {
  ks_text text = ks_format("%s", problem->op);
  for (const ks_key *key = problem->keys; key < problem->keys + problem->count; key++)
    if (key->is_fixed || with_ranges) ks_append(&text, " %s=%s", key->name, key->value);
  return text;
}

ks_text ks_problem_id(const ks_problem *problem) {
  uint64_t sum = 0;
  for (const ks_key *key = problem->keys; key < problem->keys + problem->count; key++)
    if (key->is_fixed) sum += XXH64(key->value, strlen(key->value), XXH64(key->name, strlen(key->name), 0));
  return ks_format("%s-%016" PRIx64, problem->op, sum);
}
