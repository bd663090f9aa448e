// Binding and running a kernel.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "error.h"
#include "kernel.h"
#include "tensors.h"
#include "text.h"

_Static_assert((int)KS_MAX_ARGUMENTS == (int)KS_MAX_VIEWS, "every argument has a view");

enum { BINDABLE = 1 << KS_BINDABLE, OUTPUTS = 1 << KS_OUTPUT, EVERY_ROLE = 15 };

// A call that has been checked and is ready to run.
typedef struct {
  const DLTensor *tensors[KS_MAX_VIEWS];  // by parameter
  ks_interval sizes[KS_MAX_SIZES];
  ks_call call;
  const ks_schedule *schedule;  // NULL when there is nothing to write
  ks_work work, packing;        // packing has no phases once the weights are bound
  int64_t memory;
} prepared;

static int roles_to_run(const ks_kernel *kernel) {
  return kernel && kernel->packed.data ? EVERY_ROLE & ~BINDABLE : EVERY_ROLE;
}

__attribute__((cold, noinline)) static ks_status wrong_count(const ks_kernel *kernel, int roles, int count) {
  ks_text names = {""};
  int wanted = 0;
  for (int i = 0; i < kernel->module->parameter_count; i++)
    if (roles >> kernel->module->parameters[i].role & 1)
      ks_append(&names, "%s%s", wanted++ ? ", " : "", kernel->module->parameters[i].name);
  return ks_fail(KS_BAD_ARGUMENT, "%s '%s' takes %d tensors (%s), not %d", roles == BINDABLE ? "binding" : "running",
                 kernel->library->problem, wanted, names.text, count);
}

// Deals the tensors out to the parameters that have one of `roles`, and checks all but those of `unchecked`.
static ks_status match(const ks_kernel *kernel, const DLTensor *tensors, int count, int roles, int unchecked,
                       prepared *run) {
  if (!kernel || (count && !tensors)) return ks_fail(KS_BAD_ARGUMENT, "the kernel or its list of tensors is NULL");
  int taken = 0;
  for (int i = 0; i < kernel->module->parameter_count; i++) {
    const int role = 1 << kernel->module->parameters[i].role;
    run->tensors[i] = role & roles & ~unchecked && taken < count ? &tensors[taken] : NULL;
    taken += (role & roles) != 0;
  }
  if (taken != count) return wrong_count(kernel, roles, count);
  memcpy(run->sizes, kernel->sizes, sizeof run->sizes);
  run->call.threads = kernel->team.threads;
  run->call.packed = kernel->packed.data;
  return ks_match_tensors(kernel->module, run->tensors, run->sizes, &run->call);
}

const ks_choice *ks_select(const ks_module *module, const ks_call *call) {
  const ks_choice *choice = module->choices;
  for (; choice < module->choices + module->choice_count - 1; choice++) {
    int fitting = 0;
    while (fitting < module->size_count && call->size[fitting] <= choice->up_to[fitting]) fitting++;
    if (fitting == module->size_count && (!choice->schedule->accepts || choice->schedule->accepts(call))) break;
  }
  return choice;
}

static ks_status prepare(const ks_kernel *kernel, const DLTensor *tensors, int count, prepared *run) {
  KS_TRY(match(kernel, tensors, count, roles_to_run(kernel), 0, run));
  const ks_module *module = kernel->module;
  bool writes = false;
  for (int i = 0; i < module->parameter_count; i++)
    writes |= ks_is_written(&module->parameters[i]) && !ks_is_empty(run->tensors[i]);
  run->schedule = NULL;
  run->memory = run->packing.phases = 0;
  if (!writes) return KS_OK;

  const ks_choice *choice = ks_select(module, &run->call);
  run->schedule = choice->schedule;
  run->call.knob = choice->knob;
  run->work = choice->schedule->plan(&run->call);
  run->memory = ks_whole_lines(run->work.scratch) + ks_team_memory(&kernel->team, &run->work);
  if (module->packer && !kernel->packed.data) {
    run->packing = module->packer->plan(&run->call);
    run->memory = ks_whole_lines(run->packing.scratch) + MAX(run->memory, ks_team_memory(&kernel->team, &run->packing));
  }
  return KS_OK;
}

static ks_status execute(const ks_kernel *kernel, prepared *run, char *memory) {
  if (run->packing.phases) {
    run->call.packed = run->call.scratch = memory;
    memory += ks_whole_lines(run->packing.scratch);
    KS_TRY(ks_team_run(&kernel->team, kernel->module->packer, &run->call, &run->packing, memory));
  }
  run->call.scratch = memory;
  return ks_team_run(&kernel->team, run->schedule, &run->call, &run->work, memory + ks_whole_lines(run->work.scratch));
}

ks_status ks_run_with(const ks_kernel *kernel, const DLTensor *tensors, int count, const ks_run_options *options) {
  prepared run;
  KS_TRY(prepare(kernel, tensors, count, &run));
  if (!run.schedule) return KS_OK;
  if (options && options->scratch) {
    if (options->scratch_size < (size_t)run.memory || (uintptr_t)options->scratch % KS_LINE)
      return ks_fail(KS_BAD_ARGUMENT, "scratch must have %" PRId64 " bytes, aligned to %d", run.memory, KS_LINE);
    return execute(kernel, &run, options->scratch);
  }
  const ks_block scratch = ks_scratch_take(run.memory);
  if (!scratch.data) return KS_NO_MEMORY;
  const ks_status status = execute(kernel, &run, scratch.data);
  ks_scratch_return(scratch);
  return status;
}

ks_status ks_run(const ks_kernel *kernel, const DLTensor *tensors, int count, void *stream) {
  return ks_run_with(kernel, tensors, count, &(ks_run_options){.stream = stream});
}

ks_status ks_scratch_size(const ks_kernel *kernel, const DLTensor *tensors, int count, size_t *bytes) {
  if (!bytes) return ks_fail(KS_BAD_ARGUMENT, "ks_scratch_size: bytes is NULL");
  prepared run;
  KS_TRY(prepare(kernel, tensors, count, &run));
  *bytes = run.memory;
  return KS_OK;
}

static ks_status pack(const ks_kernel *plan, ks_call *call, ks_block *packed) {
  const ks_work work = plan->module->packer->plan(call);
  const ks_block scratch = ks_scratch_take(ks_team_memory(&plan->team, &work));
  *packed = ks_block_new(work.scratch);
  call->scratch = packed->data;
  const ks_status status = scratch.data && packed->data
                               ? ks_team_run(&plan->team, plan->module->packer, call, &work, scratch.data)
                               : KS_NO_MEMORY;
  ks_scratch_return(scratch);
  return status;
}

ks_status ks_bind(const ks_kernel *plan, const DLTensor *tensors, int count, ks_kernel **bound) {
  if (!bound) return ks_fail(KS_BAD_ARGUMENT, "ks_bind: bound is NULL");
  if (plan && plan->packed.data) return ks_fail(KS_BAD_ARGUMENT, "'%s' is bound already", plan->library->problem);
  prepared run;
  ks_kernel *kernel = NULL;
  ks_status status = match(plan, tensors, count, BINDABLE, 0, &run);
  if (!status && !(kernel = malloc(sizeof *kernel))) status = ks_fail(KS_NO_MEMORY, "out of memory");
  if (!status) {
    *kernel = *plan;
    kernel->library->users++;
    memcpy(kernel->sizes, run.sizes, sizeof run.sizes);
    if (plan->module->packer) status = pack(plan, &run.call, &kernel->packed);
  }
  if (status) ks_release(kernel);
  *bound = status ? NULL : kernel;
  return status;
}

// An output's rows take the dimensions that an input has for the same size.
static const DLTensor *input_with_rows(const ks_module *module, const prepared *run, const ks_extent *rows,
                                       int *leading) {
  for (int i = 0; i < module->parameter_count; i++) {
    const ks_parameter *input = &module->parameters[i];
    if (!run->tensors[i] || !input->rows || input->extent[0].size != rows->size ||
        input->extent[0].times != rows->times)
      continue;
    *leading = run->tensors[i]->ndim - input->rank + 1;
    return run->tensors[i];
  }
  return NULL;
}

ks_status ks_shape_output(const ks_kernel *kernel, DLTensor *tensors, int count, int index) {
  prepared run;
  KS_TRY(match(kernel, tensors, count, roles_to_run(kernel), OUTPUTS, &run));
  const ks_module *module = kernel->module;
  // Outputs come last.
  const ks_parameter *output =
      index >= 0 && index < count ? &module->parameters[module->parameter_count - count + index] : NULL;
  if (!output || output->role != KS_OUTPUT || !tensors[index].shape)
    return ks_fail(KS_BAD_ARGUMENT, "tensor %d is not an output with room for a shape", index);

  DLTensor *tensor = &tensors[index];
  tensor->dtype = (DLDataType){output->type_codes[0] >> 8, output->type_codes[0] & 0xff, 1};
  tensor->ndim = 0;
  const DLTensor *like = output->rows ? input_with_rows(module, &run, output->extent, &tensor->ndim) : NULL;
  if (tensor->ndim + output->rank - 1 > KS_MAX_DIMENSIONS)
    return ks_fail(KS_BAD_ARGUMENT, "%s would have over %d dimensions", output->name, KS_MAX_DIMENSIONS);
  if (like && tensor->ndim) memcpy(tensor->shape, like->shape, tensor->ndim * sizeof *tensor->shape);
  for (const ks_extent *extent = output->extent + (like != NULL); extent < output->extent + output->rank; extent++) {
    const ks_interval size = run.sizes[extent->size];
    if (ks_extent_at(extent, size.low) != ks_extent_at(extent, size.high))
      return ks_fail(KS_BAD_ARGUMENT, "the inputs do not fix %s, so %s must be given", module->size_names[extent->size],
                     output->name);
    tensor->shape[tensor->ndim++] = ks_extent_at(extent, size.low);
  }
  return KS_OK;
}
