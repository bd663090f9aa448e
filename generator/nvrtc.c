#include "nvrtc.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "nvrtc_library.h"
#include "runtime/driver.h"
#include "runtime/files.h"
#include "runtime/install.h"

#define UNUSABLE "NVRTC cannot be used: "
enum { INVALID_OPTION = 5 };

#define NVRTC_CALLS(X)                                                                          \
  X(nvrtcCreateProgram, void **, const char *, const char *, int, const char **, const char **) \
  X(nvrtcCompileProgram, void *, int, const char *const *)                                      \
  X(nvrtcGetProgramLogSize, void *, size_t *)                                                   \
  X(nvrtcGetProgramLog, void *, char *)                                                         \
  X(nvrtcGetCUBINSize, void *, size_t *)                                                        \
  X(nvrtcGetCUBIN, void *, char *)

static struct { NVRTC_CALLS(KS_SYMBOL_MEMBER) } nvrtc;

ks_status ks_nvrtc_compiler(json **compiler) {
  ks_text program;
  if (!ks_find_program(&program)) return ks_fail(KS_FAILED, "%s is missing: the install is broken", program.text);
  AUTO_FREE char *here = getcwd(NULL, 0);
  json *words = json_object_new_array();
  json_object_array_add(words, json_object_new_string(program.text));
  json_object_array_add(words, json_object_new_string(KS_NVRTC_COMMAND));
  json_object_array_add(words, json_object_new_string(here ? here : "/"));
  *compiler = json_object_new_object();
  json_set_text(*compiler, "name", "NVRTC");
  json_object_object_add(*compiler, "words", words);
  return KS_OK;
}

// Prints the log without ptxas's routine lines, which would crowd out the rest.
static void print_log(void *program) {
  size_t size = 0;
  nvrtc.nvrtcGetProgramLogSize(program, &size);
  AUTO_FREE char *log = calloc(1, size + 1);
  if (log) nvrtc.nvrtcGetProgramLog(program, log);
  ks_text line;
  for (const char *rest = log; ks_next_entry(&rest, '\n', &line);)
    if (!strstr(line.text, "ptxas info") || strstr(line.text, "Performance Loss")) puts(line.text);
}

static ks_status compile(const char *name, int count, const char *const *flags) {
  AUTO_FREE char *source = ks_read_file(ks_format("%s.cu", name).text, SIZE_MAX / 2, NULL);
  // NVRTC's own cache starts the driver, and gives no log. Releases that have no cache refuse the option.
  const char *options[count + 2];
  memcpy(options, flags, count * sizeof *flags);
  options[count] = "--ptxas-options=-v";
  options[count + 1] = "--no-cache";
  void *program = NULL;
  int result = INVALID_OPTION;
  for (int given = count + 2; given > count && result == INVALID_OPTION; given--) {
    if (!source || nvrtc.nvrtcCreateProgram(&program, source, "kernels.cu", 0, NULL, NULL))
      return ks_fail(KS_FAILED, "cannot read %s.cu", name);
    result = nvrtc.nvrtcCompileProgram(program, given, options);
  }
  print_log(program);
  if (result == INVALID_OPTION) return ks_fail(KS_FAILED, UNUSABLE "it is too old for %s", *flags);
  size_t size = 0;
  if (!result) nvrtc.nvrtcGetCUBINSize(program, &size);
  char *cubin = size ? malloc(size) : NULL;
  const ks_status status = cubin && !nvrtc.nvrtcGetCUBIN(program, cubin)
                               ? ks_replace_file(ks_format("%s.cubin", name).text, cubin, size)
                               : ks_fail(KS_FAILED, "no cubin was made");
  free(cubin);
  return status;
}

// The first word is the user's folder, to which their settings may be relative.
static ks_status run(int count, const char *const *words) {
  if (count < 3) return ks_fail(KS_BAD_PROBLEM, KS_NVRTC_COMMAND " is for kernsmith's own use");
  AUTO_FREE char *workshop = getcwd(NULL, 0);
  if (!workshop || (chdir(words[0]) && chdir("/"))) return ks_fail(KS_FAILED, "cannot change folder: %m");
  void *library;
  if (ks_open_nvrtc((int)strtol(words[2], NULL, 10), &library) ||
      ks_find_symbols(library, NVRTC_CALLS(KS_SYMBOL_NAME), &nvrtc))
    return ks_fail(KS_FAILED, UNUSABLE "%s", ks_error());
  Dl_info found;
  if (!strcmp(words[1], "-") && dladdr(*(void **)&nvrtc, &found)) return fputs(found.dli_fname, stdout), KS_OK;
  return compile(ks_format("%s/%s", workshop, words[1]).text, count - 3, words + 3);
}

int ks_nvrtc_main(int count, const char *const *words) { return run(count, words) ? puts(ks_error()), 1 : 0; }

ks_status ks_nvrtc_judge(const json *command, json *unit) {
  const char *log = json_text(command, "printed"), *unusable = strstr(log, UNUSABLE);
  if (unusable) return ks_fail(KS_FAILED, "%.*s", (int)strcspn(unusable, "\n"), unusable);
  if (json_member(command, "error"))
    json_set_text(unit, "error", *log ? ks_format("NVRTC failed:\n%.2000s", log).text : json_text(command, "error"));
  const char *frame = "bytes stack frame, ", *loss = strstr(log, "Performance Loss");
  if (loss) json_set_text(unit, "flaw", ks_format("ptxas warns of %.*s", (int)strcspn(loss, "\n"), loss).text);
  for (const char *at = log; (at = strstr(at, frame));) {  // ... "N bytes spill stores"
    const long spilled = strtol(at += strlen(frame), NULL, 10);
    if (spilled) json_set_text(unit, "flaw", ks_format("it spills %ld bytes of registers", spilled).text);
  }
  return KS_OK;
}
