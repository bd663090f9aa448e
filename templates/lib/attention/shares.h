% -- The blocks of all jobs form one line, which is cut into shares of equal cost, a task each. A job that a cut
% -- divides leaves its sums in scratch, and the last phase merges them in order.
enum { MEASURE, ATTEND, MERGE, PRODUCTS_A_THREAD = 1 << 17 };

// Each task has two: for a job that an earlier task began, and for one that it begins and does not end.
typedef struct {
  Job job;
  bool is_used, is_last;
  Sums sums[];
} Piece;

typedef struct {
  int64_t cost;
  _Alignas(Piece) char pieces[];
} Scratch;

PRIMITIVE int64_t most_rows(const ks_call *call) {
  const int64_t queries = extent_of(call).queries;
  return most(least(queries, FEW_TOKENS) * HEADS, round_up(least(queries, tokens_a_job(call)) * GROUP, HEIGHT));
}

static int64_t threads_of(const ks_call *call) {
  const Extent whole = extent_of(call);
  const double products = (double)whole.queries * (double)(whole.length + 1) * HEADS * (HEAD_DIM + V_DIM);
  return products / PRODUCTS_A_THREAD < call->threads ? 1 + (int64_t)products / PRODUCTS_A_THREAD : call->threads;
}

PRIMITIVE int64_t tasks_of(const ks_call *call) {
  return threads_of(call) > 1 ? threads_of(call) * call->knob[KNOB_TASKS_A_THREAD] : 1;
}

PRIMITIVE int64_t piece_bytes(const ks_call *call) {
  return sizeof(Piece) + ${p.invariant and 0 or 1} * most_rows(call) * sizeof(Sums);
}

PRIMITIVE Piece *piece_of(const ks_call *call, int64_t task, bool begins) {
  return (Piece *)(((Scratch *)call->scratch)->pieces + (2 * task + begins) * piece_bytes(call));
}

static ks_work plan(const ks_call *call) {
  const int64_t tasks = tasks_of(call);
  return (ks_work){
      .phases = 3,
      .tasks = {1, tasks, tasks - 1},
      .scratch = sizeof(Scratch) + (tasks > 1 ? 2 * tasks * piece_bytes(call) : 0),
      .local = sizeof(Local) + most_rows(call) * sizeof(Row),
      .most_threads = threads_of(call),
  };
}

// How many of the blocks of a job at `start` begin before `cut`. With invariant=1 no job is divided.
PRIMITIVE int64_t blocks_before(const Job *job, int64_t start, int64_t cut) {
  if (cut <= start) return 0;
  return ${p.invariant and "job->blocks" or "least(parts(cut - start, job->block_cost), job->blocks)"};
}

static void attend_share(const ks_call *call, int64_t task, Local *local) {
  const int64_t share = parts(((Scratch *)call->scratch)->cost, tasks_of(call));
  Job job = {.sequence.index = -1};
  for (int64_t start = 0; start < (task + 1) * share && next_job(call, &job); start += job.blocks * job.block_cost) {
    const int64_t first = blocks_before(&job, start, task * share);
    const int64_t end = blocks_before(&job, start, (task + 1) * share);
    if (first == end) continue;
    attend(call, &job, first, end, local);
    if (end - first == job.blocks) {
      for (int64_t r = 0; r < job.rows; r++)
        end_row(call, &job.sequence, token_of(&job, r), head_of(&job, r), &local->rows[r].sums);
    } else {
      Piece *piece = piece_of(call, task, first == 0);
      piece->job = job, piece->is_used = true, piece->is_last = end == job.blocks;
      for (int64_t r = 0; r < job.rows; r++) piece->sums[r] = local->rows[r].sums;
    }
  }
}

static void merge_pieces(const ks_call *call, int64_t task) {
  Piece *whole = piece_of(call, task, true);
  if (!whole->is_used) return;
  const Job *job = &whole->job;
  for (bool is_done = false; !is_done;) {
    Piece *piece = piece_of(call, ++task, false);
    for (int64_t r = 0; piece->is_used && r < job->rows; r++) merge(&whole->sums[r], &piece->sums[r]);
    is_done = piece->is_used && piece->is_last;
  }
  for (int64_t r = 0; r < job->rows; r++)
    end_row(call, &job->sequence, token_of(job, r), head_of(job, r), &whole->sums[r]);
}

static const char *measure(const ks_call *call) {
  const char *wrong = complaint(call);
  if (wrong) return wrong;
  int64_t cost = 0;
  for (Job job = {.sequence.index = -1}; next_job(call, &job);) cost += job.blocks * job.block_cost;
  ((Scratch *)call->scratch)->cost = cost;
  for (int64_t i = 0, tasks = tasks_of(call); tasks > 1 && i < 2 * tasks; i++)
    piece_of(call, i / 2, i % 2)->is_used = false;
  return NULL;
}

static const char *run(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  if (phase == MEASURE) return measure(call);
  for (int64_t task = begin; task < end; task++)
    phase == ATTEND ? attend_share(call, task, (Local *)local) : merge_pieces(call, task);
  return NULL;
}
