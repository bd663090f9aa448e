// From a problem string to a loaded kernel, and the kernel's life after that.
#include <dlfcn.h>
#include <string.h>
#include <sys/statvfs.h>

#include "cache.h"
#include "files.h"
#include "kernel.h"
#include "miss.h"

ks_status ks_load_symbol(const char *path, const char *name, void **handle, const void **symbol) {
  *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  *symbol = *handle ? dlsym(*handle, name) : NULL;
  if (*symbol) return KS_OK;
  struct statvfs mount;
  if (!statvfs(path, &mount) && mount.f_flag & ST_NOEXEC)
    ks_set_error("cannot load %s: its folder is mounted noexec; KERNSMITH_CACHE and TMPDIR must allow code", path);
  else
    ks_set_error("cannot load a module: %s", dlerror());
  if (*handle) dlclose(*handle);
  *handle = NULL;
  return KS_FAILED;
}

static ks_status load_schedules(ks_device *device, const ks_module *module) {
  for (int i = 0; i < module->choice_count; i++) KS_TRY(device->calls->load(device, module->choices[i].schedule));
  return module->packer ? device->calls->load(device, module->packer) : KS_OK;
}

static ks_status load(const ks_context *context, const ks_problem *problem, const ks_entry *entry, ks_kernel **plan) {
  ks_text path;
  KS_TRY(ks_cache_module(context, entry->record, &path));
  const ks_text text = ks_problem_text(problem, false);
  ks_kernel *kernel = calloc(1, sizeof *kernel);
  ks_library *library = calloc(1, sizeof *library + strlen(text.text) + 1);
  const ks_status status =
      kernel && library ? ks_load_symbol(path.text, "ks_descriptor", &library->handle, (const void **)&kernel->module)
                        : ks_fail(KS_NO_MEMORY, "out of memory");
  if (status) return free(kernel), free(library), status;

  library->users = 1;
  library->tuned = ks_record_is_tuned(entry->record);
  library->borrowed = entry->borrowed;
  memcpy(library->target, entry->name.target, sizeof library->target);
  memcpy(library->problem, text.text, strlen(text.text));
  kernel->library = library;
  library->device = context->device;
  for (int i = 0; i < kernel->module->size_count; i++) {
    const ks_key *key = ks_problem_key(problem, kernel->module->size_names[i]);
    kernel->sizes[i] = key && key->is_fixed ? (ks_interval){key->low, key->high} : kernel->module->sizes[i];
  }
  const ks_status loaded = load_schedules(&library->device, kernel->module);
  if (loaded) return ks_release(kernel), loaded;
  *plan = kernel;
  return KS_OK;
}

static ks_status plan_from_cache(const ks_context *context, ks_problem problem, ks_kernel **plan) {
  AUTO_JSON *declared = ks_cache_keys(context, problem.op);
  if (!declared) return KS_MISS;
  KS_TRY(ks_problem_resolve(&problem, json_member(declared, "keys")));
  ks_entry entry;
  KS_TRY(ks_cache_find(context, &problem, &entry));
  const ks_status status = load(context, &problem, &entry, plan);
  json_object_put(entry.record);
  return status;
}

ks_status ks_plan(ks_context *context, const char *problem, ks_kernel **plan) {
  if (plan) *plan = NULL;
  if (!context || !problem || !plan) return ks_fail(KS_BAD_ARGUMENT, "ks_plan: context, problem or plan is NULL");
  ks_problem words;
  KS_TRY(ks_problem_split(problem, &words));
  const ks_text text = ks_problem_text(&words, true);
  ks_status status = plan_from_cache(context, words, plan);
  // The cache's copy of the keys may be older than the templates, so the program has the last word on a bad problem.
  if ((status == KS_MISS || status == KS_BAD_PROBLEM) && ks_miss_can_build()) {
    KS_TRY(ks_miss_build(context, text.text));
    status = plan_from_cache(context, words, plan);
  }
  return status == KS_MISS ? ks_miss_refuse(context, text.text) : status;
}

ks_status ks_release(ks_kernel *kernel) {
  if (!kernel) return KS_OK;
  ks_device *device = &kernel->library->device;
  device->calls->release(device, kernel->packed);
  if (!--kernel->library->users) {
    device->calls->unload(device);
    dlclose(kernel->library->handle);
    free(kernel->library);
  }
  free(kernel);
  return KS_OK;
}

ks_status ks_describe(const ks_kernel *kernel, ks_description *description) {
  if (!kernel || !description) return ks_fail(KS_BAD_ARGUMENT, "ks_describe: kernel or description is NULL");
  const ks_library *library = kernel->library;
  *description = (ks_description){.problem = library->problem,
                                  .target = library->target,
                                  .tuned = library->tuned,
                                  .borrowed = library->borrowed,
                                  .threads = library->device.team.threads,
                                  .packed_size = kernel->packed.size};
  for (int i = 0; i < kernel->module->parameter_count; i++) {
    if (!ks_takes(kernel, i)) continue;
    description->names[description->count] = kernel->module->parameters[i].name;
    description->roles[description->count++] = kernel->module->parameters[i].role;
  }
  return KS_OK;
}
