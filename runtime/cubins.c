#include "cubins.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { STATIC_SHARED_BYTES = 1, DYNAMIC_SHARED_LIMIT = 8 };

typedef struct cubin {
  struct cubin *next;
  const ks_gpu *gpu;
  void *module, *kernels[KS_MAX_KERNELS];
  char name[];
} cubin;

// Every kernel is allowed all of the shared memory now, so that a run changes nothing.
static ks_status load(cubin *made, const ks_schedule *schedule) {
  KS_TRY(KS_CU(cuModuleLoadData, &made->module, schedule->cubin));
  for (int i = 0, fixed; i < KS_MAX_KERNELS && schedule->kernels[i]; i++) {
    KS_TRY(KS_CU(cuModuleGetFunction, &made->kernels[i], made->module, schedule->kernels[i]));
    KS_TRY(KS_CU(cuFuncGetAttribute, &fixed, STATIC_SHARED_BYTES, made->kernels[i]));
    KS_TRY(KS_CU(cuFuncSetAttribute, made->kernels[i], DYNAMIC_SHARED_LIMIT, made->gpu->shared_bytes - fixed));
  }
  return KS_OK;
}

static ks_status find_or_load(const ks_gpu *gpu, const ks_schedule *schedule, cubin **found) {
  static cubin *loaded;
  for (*found = loaded; *found; *found = (*found)->next)
    if ((*found)->gpu == gpu && !strcmp((*found)->name, schedule->cubin_name)) return KS_OK;
  const size_t name_size = strlen(schedule->cubin_name) + 1;
  cubin *made = malloc(sizeof *made + name_size);
  if (!made) return ks_fail(KS_NO_MEMORY, "out of memory");
  *made = (cubin){.next = loaded, .gpu = gpu};
  memcpy(made->name, schedule->cubin_name, name_size);
  const ks_status status = load(made, schedule);
  if (status && made->module) ks_driver.cuModuleUnload(made->module);
  if (status) return free(made), status;
  *found = loaded = made;
  return KS_OK;
}

ks_status ks_load_cubin(const ks_gpu *gpu, const ks_schedule *schedule, void *const **kernels) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  cubin *found;
  pthread_mutex_lock(&lock);
  const ks_status status = find_or_load(gpu, schedule, &found);
  pthread_mutex_unlock(&lock);
  if (!status) *kernels = found->kernels;
  return status;
}
