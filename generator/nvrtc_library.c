#include "nvrtc_library.h"

#include <dlfcn.h>
#include <libgen.h>
#include <string.h>

#include "matches.h"
#include "runtime/install.h"

enum { OLDEST = 12 };

// NVRTC asks the loader for its built-ins by name, and a wheel's folder is not on the loader's path.
static void *open_with_builtins(const char *path) {
  ks_text copy = ks_format("%s", path);
  const char *folder = dirname(copy.text);
  AUTO_JSON *builtins = ks_matches(folder, "libnvrtc-builtins.so.*");
  JSON_EACH (name, builtins) dlopen(ks_format("%s/%s", folder, json_string(name)).text, RTLD_LAZY);
  return dlopen(path, RTLD_NOW);
}

// `folders` are separated by colons, and `below` is a pattern.
static void *open_in(const char *folders, const char *below, const char *name) {
  void *library = NULL;
  for (ks_text folder; !library && ks_next_entry(&folders, ':', &folder);) {
    AUTO_JSON *found = ks_matches(folder.text, ks_format("%s/%s", below, name).text);
    JSON_EACH (path, found)
      if (!library && *folder.text == '/')
        library = open_with_builtins(ks_format("%s/%s", folder.text, json_string(path)).text);
  }
  return library;
}

static void *open_version(int major) {
  const ks_text name = ks_format("libnvrtc.so.%d", major);
  ks_text program;
  ks_find_program(&program);
  const char *const places[][2] = {
      {dirname(program.text), "../../nvidia/*/lib"},  // this program in a wheel, beside NVIDIA's
      {ks_setting("CUDA_HOME"), "lib*"},
      {ks_setting("CUDA_PATH"), "lib*"},
      {ks_setting("PYTHONPATH"), "nvidia/*/lib"},
      {ks_setting("PATH"), "../lib*"},
      {ks_setting("PATH"), "../lib/python3*/*-packages/nvidia/*/lib"},
      {"/usr/local", "cuda*/lib*"},
  };
  void *library = dlopen(name.text, RTLD_NOW);
  for (size_t i = 0; !library && i < sizeof places / sizeof *places; i++)
    library = open_in(places[i][0], places[i][1], name.text);
  return library;
}

static ks_status open_chosen(const char *path, int newest, void **library) {
  int (*version)(int *major, int *minor) = NULL, major = 0, minor = 0;
  if ((*library = open_with_builtins(path))) *(void **)&version = dlsym(*library, "nvrtcVersion");
  if (!version) return ks_fail(KS_FAILED, "KERNSMITH_NVRTC names no NVRTC: %s", dlerror());
  version(&major, &minor);
  if (major >= OLDEST && major <= newest) return KS_OK;
  return ks_fail(KS_FAILED, "KERNSMITH_NVRTC names version %d, and this driver takes %d to %d", major, OLDEST, newest);
}

ks_status ks_open_nvrtc(int newest, void **library) {
  if (ks_setting("KERNSMITH_NVRTC")) return open_chosen(ks_setting("KERNSMITH_NVRTC"), newest, library);
  for (int major = newest; major >= OLDEST; major--)
    if ((*library = open_version(major))) return KS_OK;
  return ks_fail(
      KS_FAILED,
      "no libnvrtc.so.%d%s was found for this CUDA %d driver. Install the CUDA toolkit or the wheel %s, or set "
      "KERNSMITH_NVRTC to the library's path",
      newest, newest > OLDEST ? " or .12" : "", newest,
      newest > OLDEST ? "nvidia-cuda-nvrtc" : "nvidia-cuda-nvrtc-cu12");
}
