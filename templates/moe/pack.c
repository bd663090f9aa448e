% include("moe/packed.h")
% include("linear/panels.h", require("moe.as_linear")(p, size, layout))

enum { PIECES = 16 };  // tasks for each matrix

static ks_work plan(const ks_call *call) {
  const int64_t last = ${size.experts}${p.shared > 0 and "" or " - 1"};
  const int64_t bytes = matrix_at(call, last, UP) + expert_bytes(call, last), tasks = (last + 1) * 2 * PIECES;
  return (ks_work){.phases = 1, .tasks = {tasks}, .scratch = bytes, .most_threads = parts(bytes, 32768)};
}

static const char *run(const ks_call *call, int phase, int64_t begin, int64_t end, char *local) {
  (void)phase, (void)local;
  for (int64_t task = begin; task < end; task++) {
    const int64_t expert = task / PIECES / 2, piece = task % PIECES;
    const Direction direction = task / PIECES % 2;
    ks_call matrix = given_matrix_call(call, expert, direction);
    matrix.scratch += matrix_at(call, expert, direction);
    const int64_t panels = shape_of(&matrix).panels;
    pack_panels(&matrix, panels * piece / PIECES, panels * (piece + 1) / PIECES);
  }
  return NULL;
}
