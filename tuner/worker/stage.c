#include "stage.h"

#include <string.h>

#include "runtime/tensors.h"

static ks_status describe_call(const ks_stage *stage, ks_slot *slot) {
  const DLTensor *tensors[KS_MAX_VIEWS];
  ks_interval sizes[KS_MAX_SIZES];
  for (int i = 0; i < stage->module->parameter_count; i++) {
    const bool bindable = stage->module->parameters[i].role == KS_BINDABLE;
    tensors[i] = &(bindable ? &slot->weights->sample : &slot->sample)->arguments[i].tensor;
  }
  for (int i = 0; i < KS_MAX_SIZES; i++) sizes[i] = (ks_interval){slot->sample.kind.size[i], slot->sample.kind.size[i]};
  slot->call = (ks_call){.threads = stage->team.threads};
  return ks_match_tensors(stage->module, tensors, sizes, &slot->call);
}

// Leaves the call's scratch in `scratch`.
static ks_status run_guarded(const ks_stage *stage, const ks_schedule *schedule, ks_call *call, ks_guarded *scratch) {
  const ks_work work = schedule->plan(call);
  __attribute__((cleanup(ks_guarded_close))) ks_guarded memory = {0};
  KS_TRY(ks_guarded_open(scratch, ks_whole_lines(work.scratch)));
  KS_TRY(ks_guarded_open(&memory, ks_team_memory(&stage->team, &work)));
  call->scratch = scratch->data;
  return ks_team_run(&stage->team, schedule, call, &work, memory.data) ? KS_REJECTED : KS_OK;
}

static bool weights_suit(const ks_module *module, const ks_weights *weights, const ks_sample_kind *kind) {
  bool suit = weights->ready && weights->sample.kind.exact == kind->exact;
  for (const ks_parameter *each = module->parameters; each < module->parameters + module->parameter_count; each++)
    for (const ks_extent *extent = each->extent; each->role == KS_BINDABLE && extent < each->extent + each->rank;
         extent++)
      suit &= !extent->times || weights->sample.kind.size[extent->size] == kind->size[extent->size];
  return suit;
}

// Those that suit, or else any that no slot uses: one slot is empty by now, so there are some.
static ks_weights *choose_weights(ks_stage *stage, const ks_sample_kind *kind) {
  ks_weights *unused = stage->weights;
  for (ks_weights *weights = stage->weights + KS_SLOTS; weights-- > stage->weights;) {
    if (weights_suit(stage->module, weights, kind)) return weights;
    bool used = false;
    for (int i = 0; i < KS_SLOTS; i++) used |= stage->slots[i].weights == weights;
    if (!used) unused = weights;
  }
  ks_sample_close(&unused->sample);
  ks_guarded_close(&unused->packed);
  ks_block_free(unused->copies);
  *unused = (ks_weights){0};
  return unused;
}

static ks_status fill_slot(ks_stage *stage, ks_slot *slot, const ks_sample_kind *kind) {
  ks_sample_close(&slot->sample);
  ks_answers_close(&slot->answers);
  slot->weights = NULL;
  ks_weights *weights = slot->weights = choose_weights(stage, kind);
  if (!weights->ready) KS_TRY(ks_sample_open(&weights->sample, stage->module, stage->fills, kind, true));
  KS_TRY(ks_sample_open(&slot->sample, stage->module, stage->fills, kind, false));
  KS_TRY(describe_call(stage, slot));
  if (!weights->ready && stage->module->packer) {
    KS_TRY(run_guarded(stage, stage->module->packer, &slot->call, &weights->packed));
    ks_guarded_freeze(&weights->packed);
  }
  weights->ready = true;
  return KS_OK;
}

ks_status ks_stage_prepare(ks_stage *stage, ks_slot *slot, const ks_sample_kind *kind, bool with_answers) {
  const ks_sample_kind *held = &slot->sample.kind;
  if (!slot->weights || memcmp(held->size, kind->size, sizeof kind->size) != 0 || held->exact != kind->exact ||
      held->padded != kind->padded)
    KS_TRY(fill_slot(stage, slot, kind));
  if (!with_answers || slot->answers.count) return KS_OK;
  ks_sample_reset(&slot->sample, stage->module, stage->fills);
  return ks_answers_open(&slot->answers, stage->reference, &slot->call, kind);
}

ks_status ks_stage_check(ks_stage *stage, ks_slot *slot, const ks_choice *choice) {
  __attribute__((cleanup(ks_guarded_close))) ks_guarded scratch = {0};
  ks_sample_reset(&slot->sample, stage->module, stage->fills);
  slot->call.packed = slot->weights->packed.data;
  slot->call.knob = choice->knob;
  KS_TRY(run_guarded(stage, choice->schedule, &slot->call, &scratch));
  return ks_judge(&slot->answers, stage->module, &slot->sample);
}
