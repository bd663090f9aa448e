#include "apart.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "generator/interrupt.h"
#include "runtime/driver.h"

typedef struct {
  ks_status status;
  char message[KS_MESSAGE_SIZE], data[];
} outcome;

ks_status ks_run_apart(ks_status (*work)(void *data), void *data, size_t size) {
  if (ks_driver.library) return work(data);
  outcome *shared = mmap(NULL, sizeof *shared + size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return ks_fail(KS_NO_MEMORY, "out of memory");
  *shared = (outcome){KS_FAILED, "the process that was to use the GPU crashed, or could not start"};
  const pid_t child = fork();
  if (!child) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    shared->status = work(data);
    memcpy(shared->data, data, size);
    snprintf(shared->message, sizeof shared->message, "%s", ks_error());
    _exit(0);
  }
  while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
    if (ks_interrupt()) kill(child, SIGKILL);
  const ks_status status = shared->status ? ks_fail(shared->status, "%s", shared->message) : KS_OK;
  if (!status) memcpy(data, shared->data, size);
  munmap(shared, sizeof *shared + size);
  return ks_interrupt() ? ks_check_interrupt() : status;
}

typedef struct {
  int ordinal;
  ks_machine machine;
  ks_device device;
} description;

static ks_status describe(void *data) {
  description *gpu = data;
  return ks_gpu_describe(gpu->ordinal, &gpu->machine, &gpu->device);
}

ks_status ks_gpu_describe_apart(int ordinal, ks_machine *machine, ks_device *device) {
  static description last;  // starting the driver is slow, and a command opens several sessions
  if (!last.device.calls || last.ordinal != ordinal) {
    last = (description){.ordinal = ordinal};
    KS_TRY(ks_run_apart(describe, &last, sizeof last));
  }
  *machine = last.machine;
  *device = last.device;
  return KS_OK;
}
