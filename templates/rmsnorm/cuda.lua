local THREADS = {32, 64, 128, 256, 512, 1024}

return function(p)
  local width = p.dtype == "f32" and 4 or 8
  local function pieces(size) return (size.n + width - 1) // width end

  -- The fewest threads that cover a row with so many pieces each.
  local function threads_for(size, each)
    for _, threads in ipairs(THREADS) do
      if threads * each >= pieces(size) then return threads end
    end
    return THREADS[#THREADS]
  end

  -- The threads set the order of summation, so invariant=1 admits one count, and one that no open size changes.
  local invariant_threads = p.invariant and (p.n and threads_for(p, 2) or 256)

  local function start(size, each)
    local threads = invariant_threads or threads_for(size, each)
    local held = 1
    while held < 4 and threads * held < pieces(size) do held = held * 2 end
    return {threads = threads, held = threads > 512 and math.min(held, 2) or held}
  end

  return {
    {
      name = "rows",
      template = "rmsnorm/rows.cu",
      launcher = "rmsnorm/launch.c",
      parameters = {threads = invariant_threads and {invariant_threads} or THREADS, held = {1, 2, 4}},
      -- A block of 1024 threads leaves each 64 registers.
      allows = function(v, size)
        return v.threads * v.held <= 2048 and (v.held == 1 or v.threads * v.held < 2 * pieces(size))
          and (p.invariant or v.threads <= threads_for(size, 1))
      end,
      -- Few rows want every load in flight at once, and many want more blocks on each multiprocessor.
      starts = function(size) return {start(size, size.m <= 64 and 1 or 2), start(size, 4)} end,
    },
  }
end
