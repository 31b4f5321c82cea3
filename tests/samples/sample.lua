local scale = require("scale")

local LIMIT = 40
local Silo = {}

--- The net weight.
local function weigh(bags)
  return bags * 25
end

-- Takes from the bottom.
function Silo:take(amount)
  return amount
end

Silo.fill = function() end

local tools = {
  size = 2,
  -- Sweeps up.
  sweep = function()
    return true
  end,
}

return Silo
