% include("lib/attention/operands.h")
% include(source)
% include("lib/attention/softmax.h")

enum { FEW_TOKENS = ${few_tokens}, DIRECT_KEYS = ${direct_keys} };
enum { KEYS = ${has_staged and keys or direct_keys}, HEIGHT = ${has_staged and height or 1} };

// Some queries of one sequence, and the blocks of keys that they see. Few queries take all heads in one job.
typedef struct {
  Sequence sequence;
  int64_t token, tokens, kv_head, kv_heads, rows;
  Span keys;
  bool is_direct;
  int64_t block_length, blocks, block_cost;
} Job;

// Where each key and value of a block is. One that the job does not see is replaced by the nearest that it does.
typedef struct {
  const char *k[KEYS], *v[KEYS];
  int64_t first;
} Block;

PRIMITIVE int64_t head_stride(const ks_call *call, int argument) { return call->view[argument].stride[HEAD_AXIS]; }

// The next block, which is fetched in step with the work on this one, in the order in which it lies in a paged cache.
typedef struct {
  const Block *block;
  int64_t k_stride, v_stride;
  int64_t credit, price;  // in multiplies: those done, and those that one head of one key takes
  uint64_t at, end;
} Ahead;

PRIMITIVE void fetch(Ahead *ahead, int heads, int64_t multiplies) {
  ahead->credit += multiplies;
  for (; ahead->credit > 0 && ahead->at < ahead->end; ahead->credit -= ahead->price, ahead->at++) {
    const int64_t key = ahead->at / heads, head = ahead->at % heads;
    const char *k = ahead->block->k[key] + head * ahead->k_stride, *v = ahead->block->v[key] + head * ahead->v_stride;
#pragma GCC unroll 32
    for (size_t byte = 0; byte < HEAD_DIM * sizeof(Cached); byte += 64) __builtin_prefetch(k + byte, 0, 2);
    if (v == k) continue;
#pragma GCC unroll 32
    for (size_t byte = 0; byte < V_DIM * sizeof(Cached); byte += 64) __builtin_prefetch(v + byte, 0, 2);
  }
}

% if direct[1] then
%   include("lib/attention/direct.h")
% end
% if has_staged then
%   include("lib/attention/staged.h")
% else
typedef vec Stage;
% end

PRIMITIVE int64_t tokens_a_job(const ks_call *call) {
  (void)call;
  return ${has_staged and "most(call->knob[KNOB_ROWS] / GROUP, 1)" or 1};
}

// Steps through a call's jobs, from one that is all zeros but for a sequence index of -1.
static bool next_job(const ks_call *call, Job *job) {
  job->token += job->tokens;
  if (job->token >= job->sequence.queries) job->token = 0, job->kv_head += job->kv_heads;
  while (job->kv_head >= KV_HEADS || !job->sequence.queries) {
    if (job->sequence.index + 1 >= extent_of(call).sequences) return false;
    job->sequence = sequence_at(call, job->sequence.index + 1), job->kv_head = 0;
  }
  job->is_direct = job->sequence.queries <= FEW_TOKENS;
  job->tokens = least(job->sequence.queries - job->token, job->is_direct ? FEW_TOKENS : tokens_a_job(call));
  job->kv_heads = job->is_direct ? KV_HEADS : 1;
  job->rows = job->kv_heads * job->tokens * GROUP;
  job->keys.first = keys_of(&job->sequence, job->token).first;
  job->keys.end = keys_of(&job->sequence, job->token + job->tokens - 1).end;
  job->block_length = job->is_direct ? DIRECT_KEYS : KEYS;
  job->blocks = most(parts(job->keys.end, job->block_length) - job->keys.first / job->block_length, 1);
  job->block_cost = job->block_length * (job->rows + 4 * job->kv_heads);  // reading a key costs as much as four rows
  return true;
}

PRIMITIVE int64_t token_of(const Job *job, uint32_t row) { return job->token + row / GROUP % (uint32_t)job->tokens; }
PRIMITIVE int64_t head_of(const Job *job, uint32_t row) {
  return (job->kv_head + row / GROUP / (uint32_t)job->tokens) * GROUP + row % GROUP;
}

static void locate(const ks_call *call, const Job *job, int64_t index, Block *restrict block) {
  const int64_t k_head = job->kv_head * head_stride(call, ARG_KEYS);
  const int64_t v_head = job->kv_head * head_stride(call, ARG_VALUES);
  block->first = (job->keys.first / job->block_length + index) * job->block_length;
  for (int64_t j = 0; j < job->block_length; j++) {
    const int64_t position = least(most(block->first + j, job->keys.first), job->keys.end - 1);
    block->k[j] = cached_at(call, ARG_KEYS, &job->sequence, position) + k_head;
    block->v[j] = cached_at(call, ARG_VALUES, &job->sequence, position) + v_head;
  }
}

typedef struct {
  Stage stage;
  Row rows[];
} Local;

// Leaves the sums of the job's blocks from `first` to before `end` in the rows. Its last row fills up its last tile.
static void attend(const ks_call *call, const Job *job, int64_t first, int64_t end, Local *local) {
  const bool in_pairs = ${in_pairs and "!job->is_direct" or "false"};
  for (int64_t r = 0; r < (job->is_direct ? job->rows : round_up(job->rows, HEIGHT)); r++) {
    const int64_t row = least(r, job->rows - 1);
    begin_row(call, &job->sequence, token_of(job, row), head_of(job, row), in_pairs, &local->rows[r]);
  }
  if (job->keys.first == job->keys.end) return;
  Block blocks[2];
  locate(call, job, first, &blocks[first & 1]);
  for (int64_t i = first; i < end; i++) {
    Block *block = &blocks[i & 1], *next = &blocks[~i & 1];
    Ahead ahead = {.block = next, .k_stride = head_stride(call, ARG_KEYS), .v_stride = head_stride(call, ARG_VALUES)};
    ahead.price = job->tokens * GROUP * (K_VECTORS + V_VECTORS);
    if (i + 1 < end) locate(call, job, i + 1, next), ahead.end = job->block_length * job->kv_heads;
% if direct[1] then
    if (job->is_direct) attend_directly(call, job, local->rows, block, &ahead);
% end
% if has_staged then
    if (!job->is_direct) attend_staged(call, job, local->rows, &local->stage, block, &ahead);
% end
  }
}

% include("lib/attention/shares.h")
