% -- A few queries read keys and values straight from the cache, for all its heads in turn.
% local cells, tables, L = require("lib.tile").cells, require "ks.tables", target.lanes

// Lane i is the total of vector i.
PRIMITIVE vec totals(vec *a) {
% for level = 1, math.tointeger(math.log(L, 2)) do
%   local function pick(i) return level <= 2 and i // 4 * 4 + i % 2 * 2 + i // 2 % 2 * L or i // 4 * 8 + i % 4 end
%   local picks = tables.map(tables.range(0, L - 1), pick)
%   local even = table.concat(picks, ", ")
%   local odd = table.concat(tables.map(picks, function(i) return i + (level <= 2 and 1 or 4) end), ", ")
%   for i = 0, (L >> level) - 1 do
%     local two = ("a[%d], a[%d]"):format(2 * i, 2 * i + 1)
  a[${i}] = __builtin_shufflevector(${two}, ${even}) + __builtin_shufflevector(${two}, ${odd});
%   end
% end
  return a[0];
}

% for _, tile in ipairs(direct) do
%   local height, width = tile.height, math.min(tile.vectors, L)
static void direct_${height}(const ks_call *call, Row *rows, const Block *block, int64_t kv_head, Ahead *ahead) {
  const int64_t k_head = kv_head * head_stride(call, ARG_KEYS), v_head = kv_head * head_stride(call, ARG_VALUES);
  const Span seen = within(rows->keys, block->first, DIRECT_KEYS);
  vec products[${height}][DIRECT_KEYS / LANES];
  // The lanes run along a key, so that keys need no transposing.
  for (int64_t key = seen.first & -LANES; key < seen.end; key += LANES) {
    vec parts[${height}][LANES];
    for (int j = 0; j < LANES; j += ${width}) {
%   for r, v in cells(height, width) do
      vec sum${r}_${v} = {0};
%   end
      fetch(ahead, KV_HEADS, ${height * width} * K_VECTORS);
      for (int64_t at = 0; at < K_VECTORS; at += 2) {
%   for half = 0, 1 do
        if (${half == 0 and 1 or "K_VECTORS % 2 == 0 || at + 1 < K_VECTORS"}) {
%     for r, v, new_row, new_vector in cells(height, width) do
%       if new_vector then
          const vec key${v} = operand(block->k[key + j + ${v}] + k_head, at, ${half}, HEAD_DIM);
%       end
%       if new_row then
          const vec query${r} = rows[${r}].q[at + ${half}];
%       end
          sum${r}_${v} = vec_fma(key${v}, query${r}, sum${r}_${v});
%     end
        }
%   end
      }
%   for r, v in cells(height, width) do
      parts[${r}][j + ${v}] = sum${r}_${v};
%   end
    }
    for (int r = 0; r < ${height}; r++) products[r][key / LANES] = totals(parts[r]);
  }
  soften(call, rows, ${height}, *products, block->first, DIRECT_KEYS, false);

  const float *weights = (const float *)products;
  const int64_t first = seen.first, end = seen.end;
%   local function value(v) return ("operand(block->v[j] + v_head, at, %d, V_DIM)"):format(v) end
%   local function each_pass(vectors) return ("fetch(ahead, KV_HEADS, %d * DIRECT_KEYS);"):format(height * vectors) end
%   local words = {value = value, each_pass = each_pass, block_length = "DIRECT_KEYS"}
  % include("lib/attention/value_tile.c", tables.merge(tile, words))
}

% end
static void attend_directly(const ks_call *call, const Job *job, Row *rows, const Block *block, Ahead *ahead) {
  for (int64_t kv_head = 0; kv_head < KV_HEADS; kv_head++)
    for (int64_t token = 0; token < job->tokens; token++) {
% for _, tile in ipairs(direct) do
      for (int i = 0; i < ${tile.count}; i++, rows += ${tile.height})
        direct_${tile.height}(call, rows, block, kv_head, ahead);
% end
    }
}
