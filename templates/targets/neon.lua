return function(has)
  if not has("aarch64", "asimd") then return nil end
  local has_sdot, has_squares, has_bf16_dot = has("asimddp"), has("i8mm"), has("bf16")
  local more = (has_sdot and "+dotprod" or "") .. (has_squares and "+i8mm" or "") .. (has_bf16_dot and "+bf16" or "")
  return {
    rank = 20,
    header = "targets/neon.h",
    flags = more ~= "" and "-march=armv8.2-a" .. more or "",
    lanes = 4,
    registers = 32,
    has_fma = true,
    has_bf16_dot = has_bf16_dot,
    dot = {offset = 0, has_sdot = has_sdot, has_squares = has_squares},
  }
end
