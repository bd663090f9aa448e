-- The values with which linear's templates are included, so that they read a matrix's shape from matrices.h's sizes.
local tables = require "ks.tables"

return function(p, size, layout)
  return {
    epilogue = "moe/epilogue.h",
    p = tables.merge(p, {gated = true}), -- a task's panels then come in pairs, which w2 does not mind
    layout = layout and tables.merge(layout, {rows = "call->size[SIZE_HALVES]"}),
    size = {
      n = "call->size[SIZE_N]",
      k = "call->size[SIZE_K]",
      longest_k = ("most(%s, most(%s, %d))"):format(size.hidden, size.inter, p.shared),
    },
  }
end
