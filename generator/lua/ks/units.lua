-- The translation units of a problem on a target: {source, flags}, ready for the compiler.
local buckets = require "ks.buckets"
local expand = require "ks.expand"
local tables = require "ks.tables"
local variants = require "ks.variants"

local units = {}

local function unit(job, template, values, plain)
  local problem, size = job.problem, {}
  for _, each in ipairs(problem.sizes) do size[each.name] = each.fixed or ("call->size[SIZE_%s]"):format(each.name:upper()) end
  values = tables.merge({problem = problem, p = problem.p, target = job.target, size = size}, values)
  return {source = expand(template, values, not plain), flags = job.target.flags}
end

local function kernel(job, template, symbol, knobs, values, plain)
  local made = unit(job, "ks/kernel.c", tables.merge(job.kernels.values or {}, values, {template = template, symbol = symbol, knobs = knobs or {}}), plain)
  made.symbol = symbol
  return made
end

-- Two compilers may each have built the same code for one module, so the symbol names the compiler too.
function units.symbol(schedule, values, compiler)
  local words = ("ks %s%s"):format(variants.code(schedule, values), compiler and " " .. compiler or "")
  return (words:gsub("=", ""):gsub("%W", "_"))
end

function units.variant(job, schedule, values, compiler, plain)
  local compiled = {schedule = schedule}
  for name in pairs(schedule.parameters or {}) do compiled[name] = values[name] end
  local symbol = units.symbol(schedule, values, compiler)
  return tables.merge(kernel(job, schedule.template, symbol, schedule.knobs, compiled, plain), {compiler = compiler})
end

function units.reference(job)
  return tables.merge(unit(job, "ks/reference.c", {}), {flags = "-O1"})
end

-- A whole module. A choice is {at, variant, compiler}.
function units.module(job, choices)
  local list = {job.kernels.packer and kernel(job, job.kernels.packer, "ks_packer", nil, {schedule = {}})}
  for _, choice in ipairs(choices) do
    local schedule, values = variants.parse(job.kernels, choice.variant, buckets.sizes(job.problem, choice.at))
    table.insert(list, 1, units.variant(job, schedule, values, choice.compiler))
    choice.symbol, choice.knobs = list[1].symbol, variants.knobs(schedule, values)
    choice.up_to = buckets.limits(job.problem, choice.at, choices)
  end
  list[#list + 1] = unit(job, "ks/descriptor.c", {choices = choices, packer = job.kernels.packer or false})
  return list
end

function units.probe(target)
  return {source = expand(target.probe or "lib/probe.c", {target = target}, true), flags = target.flags}
end

return units
