% include("moe/matrices.h")
% include("linear/layout.h", require("moe.as_linear")(p, size, layout))

// Packed weights are each expert's w1 and then its w2, as linear packs them.
PRIMITIVE Shape matrix_shape(const ks_call *call, int64_t expert, Direction direction) {
  const ks_call matrix = matrix_call(call, expert, direction);
  return shape_of(&matrix);
}

PRIMITIVE int64_t expert_bytes(const ks_call *call, int64_t expert) {
  return matrix_shape(call, expert, UP).order_at + matrix_shape(call, expert, DOWN).order_at;
}

PRIMITIVE int64_t matrix_at(const ks_call *call, int64_t expert, Direction direction) {
  return expert * expert_bytes(call, 0) + (direction == DOWN ? matrix_shape(call, expert, UP).order_at : 0);
}
