return function(p)
  local source = require("import_weights.sources")(p)
  local name = source.family == "words" and "columns" or "rows"
  return {
    values = {source = source},
    {name = name, template = ("import_weights/%s.c"):format(name), starts = function() return {{}} end},
  }
end
