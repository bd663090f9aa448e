% -- The online softmax: a query meets its keys a block at a time, and keeps only running sums.
% include("lib/activation.h")
% local terms, tables = require "lib.attention.terms", require "ks.tables"
% local T, has_mask, has_bias = p.dtype, is_dense and p.mask, is_dense and p.bias

// Weights are e^(score - top). `top` starts as the lowest finite number, so that a score of -inf weighs 0.
typedef struct {
  vec values[V_VECTORS], weights;
  float top;
} Sums;

enum { LEEWAY = 4 };  // how far a score may pass `top` before the sums are scaled to a new one

typedef struct {
  int64_t first, end;
} Span;

// One head of one query.
typedef struct {
  vec q[K_VECTORS];
  Sums sums;
  Span keys;  // that it sees
  float scale;
  const char *mask, *bias;
} Row;

PRIMITIVE float head_value(const ks_call *call, int argument, int64_t head) {
  return ((const float *)call->view[argument].data)[head];
}

PRIMITIVE Span keys_of(const Sequence *sequence, int64_t token) {
  const int64_t end = IS_CAUSAL ? most(sequence->length - sequence->queries + token + 1, 0) : sequence->length;
  return (Span){WINDOW ? most(end - WINDOW, 0) : 0, end};
}

// The part of a span in the block of `count` keys from `first`, counted from the block's start.
PRIMITIVE Span within(Span keys, int64_t first, int64_t count) {
  return (Span){least(most(keys.first - first, 0), count), least(most(keys.end - first, 0), count)};
}

// With `in_pairs`, q stays bf16.
static void begin_row(const ks_call *call, const Sequence *sequence, int64_t token, int64_t head, bool in_pairs,
                      Row *row) {
  const ${T} *q = (const ${T} *)query_at(call, ARG_Q, sequence, token, head);
  for (int i = 0; i < K_VECTORS; i++) row->q[i] = in_pairs ? (vec){0} : load_${T}(q + i * LANES, HEAD_DIM - i * LANES);
  in_pairs ? copy_few(row->q, q, HEAD_DIM * sizeof *q) : part(row->q, HEAD_DIM);
  row->sums = (Sums){.top = -__FLT_MAX__};
  row->keys = keys_of(sequence, token);
  row->scale = (float)(${terms.scale(p)}${p.softcap > 0 and " * 2.0 / " .. p.softcap or ""});
% if terms.is_quantised(p) then
  row->scale *= CODE_SCALE * head_value(call, ARG_K_SCALE, head / GROUP);
% end
% for _, name in ipairs {"mask", "bias"} do
%   if is_dense and p[name] then
  row->${name} = query_at(call, ARG_${name:upper()}, sequence, token, head);
%   end
% end
}

PRIMITIVE vec kept(vec scores, ivec is_seen) { return vec_select(is_seen, scores, vec_splat(-__builtin_inff())); }

// From the products of q and the keys from `position` on.
PRIMITIVE vec scores_of(const ks_call *call, const Row *row, vec products, int64_t position) {
  (void)call, (void)position;
  vec scores = products * row->scale;
% if p.softcap > 0 then
  const vec small = exp_negative(-vec_abs(scores));  // the scale has tanh's factor 2 in it
  scores = (vec)((uvec)((float)${p.softcap} * (1 - small) / (1 + small)) | ((uvec)scores & 0x80000000));
% end
% if has_mask or has_bias then
  const int64_t left = row->keys.end - position;
% end
% if has_bias then
  const bool is_f32 = call->view[ARG_BIAS].element_size == 4;
  scores += is_f32 ? load_f32((const f32 *)row->bias + position, left)
                   : load_${T}((const ${T} *)row->bias + position, left);
% end
% if has_mask then
  const ivec keeps = ivec_from_u16(hvec_load_i8(padded_bytes(row->mask + position, left, &(hvec){0})));
  scores = kept(scores, keeps != 0);
% end
  return scores;
}

// Turns floats' bits into integers of the same order, and back.
PRIMITIVE ivec ordered(ivec bits) { return bits ^ (bits >> 31 & 0x7fffffff); }

PRIMITIVE void raise_top(Sums *sums, float top) {
  if (top <= sums->top) return;
  const vec shrink = exp_negative(vec_splat(sums->top - top));
#pragma GCC unroll 4
  for (int i = 0; i < V_VECTORS; i++) sums->values[i] *= shrink;
  sums->weights *= shrink;
  sums->top = top;
}

#define EACH(count) _Pragma("GCC unroll 4") for (int i = 0; i < (count); i++)

// The weights of `count` vectors of scores, which are at most LEEWAY above `top`: 2^whole times a polynomial, as exact
// as dtype needs. The vectors take each step together, since one alone would wait for its own latency.
PRIMITIVE void weigh(vec *scores, int count, vec top) {
  const float adder = 0x1.8p23f + 127;  // leaves the biased exponent in the low bits
  vec whole[4], rest[4];
% local degree, series = ({bf16 = 4, f16 = 5, f32 = 6})[T], {[0] = 1.0}
% for n = 1, degree do series[n] = series[n - 1] * math.log(2) / n end
  EACH(count) rest[i] = vec_max(vec_splat(-127), (scores[i] - top) * 1.44269504f);
  EACH(count) whole[i] = rest[i] + adder;
  EACH(count) rest[i] -= whole[i] - adder, scores[i] = vec_splat(${("%.9e"):format(series[degree])}f);
% for n = degree - 1, 0, -1 do
  EACH(count) scores[i] = vec_fma(scores[i], rest[i], vec_splat(${("%.9e"):format(series[n])}f));
% end
  EACH(count) scores[i] *= (vec)((uvec)whole[i] << 23);
}

// Turns the products of `height` rows with a block of keys into weights, wherever a row sees the key. Each step is
// taken for all rows before the next, so that their latencies overlap.
PRIMITIVE void soften_rows(const ks_call *call, Row *rows, int height, vec *products, int64_t first, int count,
                           bool in_pairs, bool sees_all) {
  const ivec lane = {${table.concat(tables.range(0, target.lanes - 1), ", ")}};
  float tops[${math.max(has_staged and height or 1, direct[1] and direct[#direct].height or 1)}];
  for (int r = 0; r < height; r++) {
    const Span seen = sees_all ? (Span){0, count} : within(rows[r].keys, first, count);
    vec top = vec_splat(-__FLT_MAX__), *at = products + r * (count / LANES) + seen.first / LANES;
#pragma GCC unroll 2
    for (int key = seen.first & -LANES; key < seen.end; key += LANES) {
      vec scores = scores_of(call, &rows[r], *at, first + key);
      if (!sees_all && (key < seen.first || key + LANES > seen.end))
        scores = kept(scores, (lane + key >= (int)seen.first) & (lane + key < (int)seen.end));
      top = vec_max(*at++ = scores, top);
    }
    tops[r] = ((vec)ordered(ivec_top(ordered((ivec)top))))[0];
  }
  for (int r = 0; r < height; r++)
    if (tops[r] > rows[r].sums.top + LEEWAY) raise_top(&rows[r].sums, tops[r]);
  for (int r = 0; r < height; r++) {
    const Span seen = sees_all ? (Span){0, count} : within(rows[r].keys, first, count);
    vec total = rows[r].sums.weights, top = vec_splat(rows[r].sums.top), *row = products + r * (count / LANES);
    const int step = sees_all ? least(count / LANES, 4) : 1;
    for (int at = seen.first / LANES; at * LANES < seen.end; at += step) {
      vec weights[4];
      EACH(step) weights[i] = row[at + i];
      weigh(weights, step, top);
      EACH(step) {
        if (in_pairs) store_bf16((bf16 *)row + (at + i) * LANES, weights[i], LANES);
        total += in_pairs ? (vec)(bf16_bits(weights[i]) << 16) : (row[at + i] = weights[i]);
      }
    }
    rows[r].sums.weights = total;
  }
}

PRIMITIVE void soften(const ks_call *call, Row *rows, int height, vec *products, int64_t first, int count,
                      bool in_pairs) {
  if (rows[height - 1].keys.first <= first && rows[0].keys.end >= first + count)
    soften_rows(call, rows, height, products, first, count, in_pairs, true);
  else
    soften_rows(call, rows, height, products, first, count, in_pairs, false);
}

static void merge(Sums *into, Sums *other) {
  raise_top(into, other->top), raise_top(other, into->top);
  for (int i = 0; i < V_VECTORS; i++) into->values[i] += other->values[i];
  into->weights += other->weights;
}

static void end_row(const ks_call *call, const Sequence *sequence, int64_t token, int64_t head, Sums *sums) {
% if p.sinks then
  merge(sums, &(Sums){.weights = {1}, .top = head_value(call, ARG_SINKS, head)});
% end
  const float total = vec_total(sums->weights)[0];
  const float scale = ${terms.is_quantised(p) and "CODE_SCALE * head_value(call, ARG_V_SCALE, head / GROUP)" or 1};
  const float share = total == 0 ? 0 : scale / total;
  ${T} *out = (${T} *)query_at(call, ARG_OUT, sequence, token, head);
  unpart(sums->values, V_DIM);
  for (int i = 0; i < V_VECTORS; i++) store_${T}(out + i * LANES, sums->values[i] * share, V_DIM - i * LANES);
% if is_dense then
  *(float *)query_at(call, ARG_LSE, sequence, token, head) = sums->top + __builtin_logf(total);
% end
}
