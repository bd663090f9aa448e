-- Turns each statement of inline assembly into a call of twin_MNEMONIC. The operands come from the assembly's own text,
-- in Intel's order, so one that is misplaced there is misplaced here too. The destination is passed by address.
local tables = require "ks.tables"

local function split(text, separator)
  local hidden = text:gsub("%b()", function(inner) return ("_"):rep(#inner) end)
  local pieces = {}
  for first, stop in (hidden .. separator):gmatch("()[^" .. separator .. "]*()" .. separator) do
    pieces[#pieces + 1] = text:sub(first, stop - 1):match("^%s*(.-)%s*$")
  end
  return pieces
end

-- The C expressions of a list such as "v"(a), "m"(*b).
local function expressions(list)
  return tables.map(split(list or "", ","), function(operand) return operand:match('^"[^"]*"%s*(%b())$') end)
end

-- An immediate or a tile register becomes its number, and an address (base,index,scale) becomes three arguments.
local function call(assembly, outputs, inputs)
  local mnemonic, operands = assembly:gsub("^%%{%a+%%} ", ""):match("^(%w+)(.*)")
  if not mnemonic then return "(void)0" end
  local values, arguments = tables.concat(outputs, inputs), {}
  for _, operand in ipairs(split(operands, ",")) do
    local plain = operand:gsub("^%((.*)%)$", "%1"):gsub("^%$", ""):gsub("^%%%%tmm", "")
    table.insert(arguments, 1, (plain:gsub("%%c?(%d+)", function(index) return values[index + 1] end)))
  end
  if tables.index_of(outputs, arguments[1]) then arguments[1] = "&" .. arguments[1] end
  return ("twin_%s(%s)"):format(mnemonic, table.concat(arguments, ", "))
end

local function from_macro(arguments)
  local type, assembly, inputs = arguments:match('^%((%w+),%s*"(.-)",(.*)%)$')
  if not type then return nil end
  return ("({ %s result; %s; result; })"):format(type, call(assembly .. ", %0", {"(result)"}, expressions(inputs)))
end

local function from_statement(arguments)
  local assembly, rest = arguments:match('^%(%s*"(.-)"(.*)%)$')
  if not assembly then return nil end
  local lists = split(rest, ":")
  return call(assembly, expressions(lists[2]), expressions(lists[3]))
end

return function(source)
  return (source:gsub("INSTRUCTION(%b())", from_macro):gsub("__asm__[%a ]*(%b())", from_statement))
end
