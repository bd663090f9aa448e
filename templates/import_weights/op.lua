local declare = require "ks.declare"
local formats = require "linear.formats"
local source_of = require "import_weights.sources"
local tables = require "ks.tables"
local key, input = declare.key, declare.argument.input

local OWN_KEYS = {
  weights = key.choice("weights", "the format of the codes; int8 is for 8-bit GPTQ", {"own", "int4", "int8", "fp8"}),
  scale_dtype = key.choice("scale_dtype", "of the scales, stored and made", {"own", "f16", "bf16", "f32"}),
  zeros = key.choice("zeros", "0 takes a symmetric checkpoint, and makes no zeros", {"own", "0", "1"}),
  reordered = key.flag("reordered", "take GPTQ's g_idx, and make an order for linear"),
}
local MATTERS = {n = true, k = true, group = true, gated = true}

local stored = {}

function stored.words(p, source)
  local each = 32 // source.bits
  local columns, words = {"n", times = source.rows}, {"n", times = source.rows, over = each}
  local groups = source.keys.group == 0 and 1 or {"k", over = source.group}
  local middles = ((1 << source.bits - 1) - source.zero_excess) * (0xffffffff // ((1 << source.bits) - 1))
  middles = (middles ~ 1 << 31) - (1 << 31) -- as an i32
  return {
    input("qweight", {"i32", "u32"}, p.format == "awq" and {"k", words} or {{"k", over = each}, columns}),
    input("qzeros", {"i32", "u32"}, {groups, words}, {fill = not source.keys.zeros and {middles, middles} or nil}),
    input("qscales", source.keys.scale_dtype, {groups, columns}),
    p.reordered and input("g_idx", {"i32", "i64"}, {"k"}, {each_times = source.group}) or nil,
  }
end

-- Random bytes stop short of 255, which the tuner takes for unwritten memory.
function stored.blocks(p, source)
  return {input("blocks", "u8", {{"n", times = source.rows}, p.k // 32 * (2 + 4 * source.bits)}, {fill = {0, 254}})}
end

function stored.squares(_, source)
  return {
    input("weight", {"e4m3", "u8"}, {{"n", times = source.rows}, "k"}, {fill = {-448, 448}}),
    input("weight_scale_inv", source.keys.scale_dtype, {{"n", times = source.rows, over = 128}, {"k", over = 128}}),
  }
end

return {
  summary = "Turns a quantised checkpoint's tensors into linear's, exactly.",
  usage = {
    "the format's tensors -> codes, scales, zeros?, order?[k], shaped as linear takes them",
    "It takes linear's keys, so that one string can serve both. Each format shows what linear needs for its own.",
    "gptq, gptq_v2: qweight[k*bits/32,n], qzeros[groups,n*bits/32], qscales[groups,n], g_idx?[k]",
    "  weights=int4 scale_dtype=f16 zeros=1, and group is the checkpoint's group_size (0 for -1).",
    "  qscales is the checkpoint's scales. gptq stores zero - 1, modulo 2^bits, and gptq_v2 stores zero.",
    "  A checkpoint with desc_act needs reordered=1, here and in linear.",
    "awq: qweight[k,n/8], qzeros[groups,n/8], qscales[groups,n], in AWQ's GEMM layout; keys as for gptq",
    "q4_0: blocks u8[n,18*k/32], as in a GGUF file; weights=int4 group=32 scale_dtype=f16",
    "q8_0: blocks u8[n,34*k/32]; weights=int8 group=32 scale_dtype=f16",
    "fp8_block: weight[n,k], weight_scale_inv[ceil(n/128),ceil(k/128)]; weights=fp8 group=128 scale_dtype=f32",
  },

  keys = tables.concat(
    {key.choice("format", "the checkpoint's", {"gptq", "gptq_v2", "awq", "q4_0", "q8_0", "fp8_block"})},
    tables.map(require("linear.op").keys, function(each)
      return OWN_KEYS[each.name] or tables.merge(each, {ignored = not MATTERS[each.name] or nil})
    end)
  ),

  validate = function(p)
    local source = source_of(p)
    if p.reordered and not source.has_g_idx then refuse("reordered=1 needs a g_idx, and %s has none", p.format) end
    if source.family == "blocks" and (not p.k or p.k % 32 ~= 0) then
      refuse("format=%s needs a fixed k that is a multiple of 32", p.format)
    end
  end,

  arguments = function(p)
    local source = source_of(p)
    local codes, scales, zeros = formats.arguments(source.keys, "output", "codes")
    local order = p.reordered and declare.argument.output("order", "i32", {"k"})
    return tables.concat(stored[source.family](p, source), {codes, scales, zeros, order})
  end,

  cost = function(p, size)
    local source = source_of(p)
    return {flops = 1.0 * source.rows * size.n * size.k, bytes = 2 * formats.bytes(source.keys, size)}
  end,

  cases = {
    "format=gptq n=72 k=336 group=32",
    "format=gptq_v2 weights=int8 scale_dtype=bf16 gated=1 n=37..37 k=150..150",
    "format=gptq group=32 reordered=1 n=21 k=203..203",
    "format=gptq_v2 weights=int8 group=16 reordered=1 n=140 k=64",
    "format=gptq zeros=0 group=7 n=13 k=75",
    "format=awq group=64 n=67..67 k=201..201",
    "format=q4_0 n=5 k=96",
    "format=q8_0 k=160 n=7..7",
    "format=fp8_block n=131 k=270",
  },
}
