% include("lib/activation.h")
% include("lib/elements.h")
% include("lib/indices.h")
% local listed, T, has_groups = require("ks.tables").listed, p.dtype, p.top_groups < p.groups

enum { EXPERTS = ${p.experts}, TOP_K = ${p.top_k}, GROUPS = ${p.groups}, MEMBERS = EXPERTS / GROUPS };

// A rank is an integer in the order of the float that it stands for. Below all of those come NaN, then what is out.
enum { OUT = INT32_MIN, NOT_A_NUMBER };

typedef struct {
  vec scores[(EXPERTS + LANES - 1) / LANES];
  ivec ranks[(EXPERTS + LANES - 1) / LANES], group_ranks[(GROUPS + LANES - 1) / LANES];
} Room;

static ks_work plan(const ks_call *call) {
  const int64_t tokens = ${size.tokens};
  const int64_t threads = parts(tokens * EXPERTS, call->knob[KNOB_LOGITS_A_THREAD]);
  return (ks_work){.phases = 1, .tasks = {tokens}, .local = sizeof(Room), .most_threads = threads};
}

PRIMITIVE ivec indices_from(int32_t first) { return first + (ivec){${listed(target.lanes, tostring)}}; }
PRIMITIVE ivec mirror_negatives(ivec a) { return a ^ (a >> 31 & INT32_MAX); }
PRIMITIVE ivec rank_of(vec a) {
  return ivec_select(a == a, mirror_negatives((ivec)a & (a != 0)), ivec_splat(NOT_A_NUMBER));
}
PRIMITIVE vec value_of(int32_t rank) { return (vec)mirror_negatives(ivec_splat(rank)); }

// The lowest index that has the best rank, which is then out.
PRIMITIVE int32_t take_best(ivec *ranks, int32_t count) {
  ivec top = ranks[0], negated = ivec_splat(OUT);
  for (int32_t i = LANES; i < count; i += LANES) top = ivec_max(top, ranks[i / LANES]);
  top = ivec_top(top);
  for (int32_t i = 0; i < count; i += LANES)
    negated = ivec_max(negated, ivec_select(ranks[i / LANES] == top, -indices_from(i), ivec_splat(OUT)));
  const int32_t best = -ivec_top(negated)[0];
  ranks[best / LANES] = ivec_select(indices_from(best / LANES * LANES) == best, ivec_splat(OUT), ranks[best / LANES]);
  return best;
}

// With no bias the logits are ranked: they are in the scores' order, and rounding has made no ties among them.
static void score(const ks_call *call, int64_t token, Room *room) {
  const ${T} *logits = ks_row(&call->view[ARG_LOGITS], token);
% if p.score == "softmax" then
  ivec top = rank_of(vec_splat(-__FLT_MAX__));  // so that a row of minus infinity gives zeros
  for (int32_t i = 0; i < EXPERTS; i += LANES)
    top = ivec_select(indices_from(i) < EXPERTS, ivec_max(top, rank_of(load_${T}(logits + i, EXPERTS - i))), top);
  vec largest = value_of(ivec_top(top)[0]), total = {0};
  for (int32_t i = 0; i < EXPERTS; i += LANES) {
    const vec power = exp_negative(load_${T}(logits + i, EXPERTS - i) - largest);
    total += room->scores[i / LANES] = vec_select(indices_from(i) < EXPERTS, power, (vec){0});
  }
  total = vec_total(total);
  const vec scale = vec_select(total == 0, total, 1 / total);
% end
  for (int32_t i = 0; i < EXPERTS; i += LANES) {
    vec *scores = &room->scores[i / LANES];
    *scores = ${p.score == "softmax" and "*scores * scale" or ("sigmoid(load_%s(logits + i, EXPERTS - i))"):format(T)};
% if p.bias then
    const vec merit = *scores + load_f32((const f32 *)call->view[ARG_BIAS].data + i, EXPERTS - i);
% else
    const vec merit = load_${T}(logits + i, EXPERTS - i);
% end
    room->ranks[i / LANES] = ivec_select(indices_from(i) < EXPERTS, rank_of(merit), ivec_splat(OUT));
  }
}
% if has_groups then

static void keep_best_groups(Room *room) {
  int32_t *ranks = (int32_t *)room->ranks, *group_ranks = (int32_t *)room->group_ranks;
  room->group_ranks[(GROUPS - 1) / LANES] = ivec_splat(OUT);
  for (int32_t group = 0; group < GROUPS; group++) {
    int64_t best = OUT, second = OUT;
    for (int32_t i = group * MEMBERS; i < (group + 1) * MEMBERS; i++)
      second = most(second, least(best, ranks[i])), best = most(best, ranks[i]);
    group_ranks[group] = ${p.bias} && MEMBERS > 1 ? rank_of(value_of(best) + value_of(second))[0] : best;
  }
  for (int32_t place = 0; place < ${p.top_groups}; place++) take_best(room->group_ranks, GROUPS);
  for (int32_t group = 0; group < GROUPS; group++)
    for (int32_t i = 0; i < MEMBERS && group_ranks[group] != OUT; i++) ranks[group * MEMBERS + i] = OUT;
}
% end

static const char *run(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  (void)phase;
  Room *room = (Room *)local;
  for (int64_t token = begin; token < end; token++) {
    score(call, token, room);
% if has_groups then
    keep_best_groups(room);
% end
    f32 *gates = ks_row(&call->view[ARG_GATES], token);
    for (int32_t j = 0; j < TOP_K; j++) {
      const int32_t expert = take_best(room->ranks, EXPERTS);
      store_index(&call->view[ARG_IDS], token, j, expert);
      gates[j] = room->scores[expert / LANES][expert % LANES];
    }
% if p.renormalize then
    float total = 0;
    for (int32_t j = 0; j < TOP_K; j++) total += gates[j];
    for (int32_t j = 0; j < TOP_K && total != 0; j++) gates[j] /= total;
% end
  }
  return NULL;
}
