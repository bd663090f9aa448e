-- What a config.json leaves to its model_type.
local tables = require "ks.tables"

local LLAMA = {norm = "rmsnorm", is_gated = true, eps = 1e-6, usual_activation = "silu", has_rope = true}
local CLASSIC = {norm = "layernorm", biases = true, eps = 1e-5, usual_activation = "gelu"}

local function like(base, changes) return tables.merge(base, changes) end

-- Gemma's hidden_act says "gelu" in some checkpoints, and transformers uses the tanh form all the same.
local GEMMA = like(LLAMA, {weight_offset = 1, activation = "gelu_pytorch_tanh", head_dim = 256, mixes_windows = true})
local QWEN2 = like(LLAMA, {qkv_bias = true, window_is_optional = true})
local QWEN3 = like(LLAMA, {norms_heads = true, head_dim = 128, window_is_optional = true})
local BERT = like(CLASSIC, {is_encoder = true, eps = 1e-12})
local INTERLEAVED = like(LLAMA, {is_interleaved = true})
local GLM = like(INTERLEAVED, {rotary_share = 0.5, head_dim = 128})
local COHERE = like(INTERLEAVED, {norm = "layernorm", eps = 1e-5})

-- A `router` has the defaults of config.json's fields.
local RENORMALIZED = {norm_topk_prob = true}
local BALANCED = like(RENORMALIZED, {scoring_func = "sigmoid", topk_method = "noaux_tc"})
local DEEPSEEK3 = like(LLAMA, {router = like(BALANCED, {n_group = 8, topk_group = 4, routed_scaling_factor = 2.5})})

local FAMILIES = {
  llama = LLAMA, mistral = LLAMA, ministral = LLAMA, smollm3 = LLAMA, granite = LLAMA,
  granitemoe = like(LLAMA, {router = RENORMALIZED}),
  deepseek = LLAMA, deepseek_v2 = LLAMA, deepseek_v3 = DEEPSEEK3, kimi_k2 = DEEPSEEK3,
  mixtral = like(LLAMA, {eps = 1e-5, router = RENORMALIZED}),
  glm = GLM, glm4 = GLM,
  glm4_moe = like(LLAMA, {rotary_share = 0.5, router = BALANCED}),
  ernie4_5 = INTERLEAVED, helium = INTERLEAVED,
  llama4 = like(INTERLEAVED, {router = {scoring_func = "sigmoid"}, odd_experts = "gates on the experts' inputs"}),
  phimoe = like(LLAMA, {norm = "layernorm", eps = 1e-5, router = {topk_method = "sparsemixer"}}),
  phi3 = like(LLAMA, {eps = 1e-5}),
  gpt_oss = like(LLAMA, {eps = 1e-5, head_dim = 64, router_bias = true, router = RENORMALIZED,
    has_sinks = true, mixes_windows = true, odd_experts = "experts with biases and a clamped activation"}),
  qwen2 = QWEN2, qwen2_moe = QWEN2, qwen2_vl = QWEN2, qwen2_5_vl = QWEN2,
  qwen3 = QWEN3,
  qwen3_moe = like(LLAMA, {norms_heads = true, window_is_optional = true}),
  gemma = GEMMA, gemma2 = GEMMA,
  gemma3 = like(GEMMA, {norms_heads = true, vocab = 262208}),
  stablelm = like(LLAMA, {norm = "layernorm", eps = 1e-5, rotary_share = 0.25}),
  cohere = COHERE, cohere2 = like(COHERE, {mixes_windows = true}),
  phi = like(CLASSIC, {head_bias = true, has_rope = true, rotary_share = 0.5, usual_activation = "gelu_new"}),
  gpt2 = like(CLASSIC, {usual_activation = "gelu_new"}),
  gpt_bigcode = like(CLASSIC, {usual_activation = "gelu_new", multi_query = true}),
  gpt_neox = like(CLASSIC, {has_rope = true, rotary_share = 0.25}),
  starcoder2 = like(CLASSIC, {has_rope = true, usual_activation = "gelu_new"}),
  falcon = like(CLASSIC, {has_rope = true, biases = false, multi_query = true}),
  opt = like(CLASSIC, {usual_activation = "relu"}),
  bert = BERT, roberta = BERT, ["xlm-roberta"] = BERT, distilbert = BERT,
}

-- A family that is not listed is taken for Llama's if it has Llama's norm, as nearly all new ones do.
return function(model_type, config)
  local family = FAMILIES[model_type:gsub("_text$", "")]
  if family then return family end
  if config.rms_norm_eps or model_type == "" and not config.n_embd then return LLAMA end
  if model_type == "" then return FAMILIES.gpt2 end
  local known = {}
  for name in pairs(FAMILIES) do known[#known + 1] = name end
  known = table.concat(known, ", ")
  refuse("the model_type '%s' is not known; list its problems in a workload file (known: %s)", model_type, known)
end
