% include("kernsmith_module.h")

% for _, choice in ipairs(choices) do
extern const ks_schedule ${choice.symbol};
% end
extern const ks_schedule ks_packer;

static const ks_parameter parameters[] = {
% for _, argument in ipairs(problem.arguments) do
%   local shape = require("ks.tables").map(argument.extents, function(extent) return extent.text end)
    {
        .name = "${argument.name}",
        .role = ${argument.role},
        .types = {"${table.concat(argument.types, '", "')}"},
        .type_codes = {${table.concat(argument.type_codes, ", ")}},
        .rows = ${argument.shape.rows == true},
        .may_be = ${argument.alias_bits},
        .shape = "[${table.concat(shape, ",")}]",
        .rank = ${#shape},
%   for i, extent in ipairs(argument.extents) do
        .extent[${i - 1}] = {${extent.size}, ${extent.times}, ${extent.over}, ${extent.plus}},
%   end
    },
% end
};

static const ks_choice choices[] = {
% for _, choice in ipairs(choices) do
%   local knobs = choice.knobs[1] and table.concat(choice.knobs, ", ") or 0
    {{${table.concat(choice.up_to, ", ")}}, &${choice.symbol}, {${knobs}}},
% end
};

const ks_module ks_descriptor = {
    .abi = KS_ABI,
    .size_count = ${#problem.sizes},
    .parameter_count = ${#problem.arguments},
    .choice_count = ${#choices},
% for i, each in ipairs(problem.sizes) do
    .size_names[${i - 1}] = "${each.name}",
    .sizes[${i - 1}] = {${each.fixed or each.may_be_zero and 0 or 1}, ${each.fixed or 1 << 30}},
% end
    .parameters = parameters,
    .packer = ${packer and "&ks_packer" or "NULL"},
    .choices = choices,
};
