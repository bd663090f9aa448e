% -- Sorts the tokens by expert. A token has a row for each expert that it takes, and a batch is one expert's rows.
% include("lib/elements.h")
% include("lib/indices.h")

typedef struct {
  int64_t expert, first, rows;
} Batch;

typedef struct {
  int32_t token;
  float gate;
} Row;

// The call's scratch.
typedef struct {
  int64_t *batch_count;
  Batch *batches;    // of the experts in use: the shared one, then the others in order
  int64_t *cursors;  // each expert's next row
  int64_t *row_of;   // [token][choice], or -1
  Row *rows;
  ${p.dtype} *middle;  // [row][width]: the intermediate
  char *packed;  // each row's x, and later its intermediate, as tiles read them
} Scratch;

PRIMITIVE int64_t choices_of(const ks_call *call) { return (void)call, ${size.top_k}${p.shared > 0 and " + 1" or ""}; }
PRIMITIVE int64_t most_rows(const ks_call *call) { return ${size.tokens} * choices_of(call); }
PRIMITIVE int64_t width_of(const ks_call *call) { return (void)call, most(${size.inter}, ${p.shared}); }

PRIMITIVE void *take(uintptr_t *at, int64_t bytes) {
  *at += round_up(bytes, 64);
  return (void *)(*at - round_up(bytes, 64));
}

PRIMITIVE Scratch lay_out(const ks_call *call, uintptr_t at) {
  Scratch s;
  s.batch_count = take(&at, sizeof *s.batch_count);
  s.batches = take(&at, (${size.experts} + 1) * sizeof *s.batches);
  s.cursors = take(&at, ${size.experts} * sizeof *s.cursors);
  s.row_of = take(&at, most_rows(call) * sizeof *s.row_of);
  s.rows = take(&at, most_rows(call) * sizeof *s.rows);
  s.middle = take(&at, most_rows(call) * width_of(call) * sizeof *s.middle);
  s.packed = take(&at, 0);
  return s;
}

static const char *sort_by_expert(const ks_call *call, const Scratch *s) {
  const int64_t tokens = ${size.tokens}, experts = ${size.experts}, top_k = ${size.top_k};
  __builtin_memset(s->cursors, 0, experts * sizeof *s->cursors);
  for (int64_t token = 0; token < tokens; token++)
    for (int64_t j = 0; j < top_k; j++) {
      const int64_t expert = s->row_of[token * choices_of(call) + j] = load_index(&call->view[ARG_IDS], token, j);
      if (expert < -1 || expert >= experts) return "ids holds an index that is neither an expert nor -1";
      if (expert >= 0) s->cursors[expert]++;
    }

  int64_t count = 0, first = 0;
% if p.shared > 0 then
  s->batches[count++] = (Batch){experts, 0, tokens};
  for (; first < tokens; first++) s->row_of[first * choices_of(call) + top_k] = first, s->rows[first] = (Row){first, 1};
% end
  for (int64_t expert = 0; expert < experts; expert++) {
    const int64_t rows = s->cursors[expert];
    if (rows) s->batches[count++] = (Batch){expert, first, rows};
    s->cursors[expert] = first;
    first += rows;
  }
  *s->batch_count = count;

  for (int64_t token = 0; token < tokens; token++) {
    const f32 *gates = ks_row(&call->view[ARG_GATES], token);
    int64_t *row_of = s->row_of + token * choices_of(call);
    for (int64_t j = 0; j < top_k; j++) {
      if (row_of[j] < 0) continue;
      row_of[j] = s->cursors[row_of[j]]++;  // until now it held the expert
      s->rows[row_of[j]] = (Row){token, gates[j] * (float)${p.routed_scale}};
    }
  }
  return NULL;
}
