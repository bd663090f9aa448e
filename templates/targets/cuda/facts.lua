-- What the CUDA targets share.

-- Shared memory in KiB and multiprocessors, for a GPU that is not here to be asked.
local TYPICAL = {[80] = {163, 108}, [87] = {163, 16}, [90] = {227, 132}, [100] = {227, 148}, [103] = {227, 148}}
local CONSUMER = {99, 84}

-- `usual` is the architecture to write for when the machine has no GPU; `suffix` is what NVRTC's name for it ends in.
return function(has, machine, usual, suffix)
  local function feature(pattern) return machine.features and tonumber(machine.features:match(pattern) or "") end
  local arch, shared = feature(" sm_(%d+) ") or usual, feature(" shared_(%d+) ")
  if arch < 80 or not has("sm_" .. arch) then return nil end
  local typical = TYPICAL[arch] or CONSUMER
  -- A record names all that its module relies on.
  if shared then has("shared_" .. shared) end
  if not has("x86_64") then has("aarch64") end
  return {
    device = "cuda",
    arch = arch,
    shared_bytes = shared or typical[1] * 1024,
    sms = shared and machine.threads or typical[2],
    newest_nvrtc = has("cuda13") and 13 or 12,
    -- As on the CPU, only fmaf fuses, so that every variant rounds alike.
    nvrtc_flags = ("-arch=sm_%d%s -std=c++17 --fmad=false"):format(arch, suffix),
    headers = {"targets/cuda/common.cuh", "targets/cuda/sm_80.cuh"},
  }
end
