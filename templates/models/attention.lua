-- The keys of a model's softmax, as one {prefix, keys} for each kind of attention layer that it has.
local config = require "models.config"
local tables = require "ks.tables"
local count, number, flag, section = config.count, config.number, config.flag, config.section

local function scale_of(settings, latent)
  if latent then
    -- DeepSeek sharpens its scores by as much as YaRN's longer context flattens them.
    local yarn = section(settings, "rope_scaling rope_parameters", {})
    local sharpening = 1 + 0.1 * number(yarn, "mscale_all_dim", 0) * math.log(math.max(number(yarn, "factor", 1), 1))
    return sharpening ^ 2 * (latent.nope + latent.rope) ^ -0.5
  end
  local scalar = number(settings, "query_pre_attn_scalar")
  return number(settings, "attention_multiplier") or scalar and scalar ^ -0.5
    or not flag(settings, "scale_attn_weights", true) and 1
end

-- The window, if any layer has one, and whether any layer has none.
local function windows_of(settings, family)
  local is_used = flag(settings, "use_sliding_window", not family.window_is_optional)
  local window, kinds = is_used and count(settings, "sliding_window", 0) or 0, section(settings, "layer_types")
  if window == 0 or kinds and not tables.index_of(kinds, "sliding_attention") then return nil, true end
  if kinds then return window, tables.index_of(kinds, "full_attention") ~= nil end
  return window, family.mixes_windows or count(settings, "max_window_layers", 0) > 0
end

return function(model)
  local settings = model.settings
  local scale, softcap = scale_of(settings, model.latent), number(settings, "attn_logit_softcapping", 0)
  local keys = (scale and (model.latent or scale ~= model.head_dim ^ -0.5) and (" scale=%.9g"):format(scale) or "")
    .. (" softcap=%.9g"):format(softcap) .. (model.family.has_sinks and " sinks=1" or "")
  local window, has_full = windows_of(settings, model.family)
  local kinds = {has_full and {prefix = "", keys = keys} or nil}
  kinds[#kinds + 1] = window and {prefix = has_full and "local_" or "", keys = keys .. " window=" .. window}
  return kinds
end
