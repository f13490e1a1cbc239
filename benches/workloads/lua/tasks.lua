-- Typical jobs for a scripting language: `lua tasks.lua train|eval|unlike ROUNDS`.
-- No table has an object as its key, since the order of such keys depends on addresses.

local mode, rounds = ...
assert((mode == "train" or mode == "eval" or mode == "unlike") and tonumber(rounds), "usage: train|eval|unlike ROUNDS")
local random = math.random

local function word()
  local letters = {}
  local number = random(random(2000)) + 30
  while number > 0 do
    letters[#letters + 1] = string.char(97 + number % 26)
    number = number // 7
  end
  return table.concat(letters)
end

local function count_words(size)
  local lines = {}
  for i = 1, size do
    lines[i] = string.format("%s %s, %s %d.", word(), word():upper(), word(), random(999))
  end
  local counts, ranked = {}, {}
  local text = table.concat(lines, "\n"):gsub("%d+", function(digits) return #digits end)
  for found in text:lower():gmatch("%a+") do
    counts[found] = (counts[found] or 0) + 1
  end
  for found in pairs(counts) do ranked[#ranked + 1] = found end
  table.sort(ranked, function(a, b)
    if counts[a] ~= counts[b] then return counts[a] > counts[b] end
    return a < b
  end)
  return #ranked * counts[ranked[1]] + (text:find(ranked[#ranked], 1, true) or 0)
end

local function encode(value, out)
  if type(value) == "table" then
    out[#out + 1] = "{"
    for key, item in pairs(value) do
      if type(key) == "string" then out[#out + 1] = "[" .. ("%q"):format(key) .. "]=" end
      encode(item, out)
      out[#out + 1] = ","
    end
    out[#out + 1] = "}"
  else
    out[#out + 1] = type(value) == "string" and ("%q"):format(value) or tostring(value)
  end
  return out
end

local function save_and_load(size)
  local records = {}
  for i = 1, size do
    records[i] = {
      id = i, name = word(), score = random(1000) / 8, active = random(3) > 1,
      tags = { word(), word(), random(50) },
    }
  end
  local total = 0
  for _, record in ipairs(assert(load("return " .. table.concat(encode(records, {}))))()) do
    if record.active then total = total + math.floor(record.score) + #record.tags[1] end
  end
  return total
end

local Vector = {}
Vector.__index = Vector
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y) end
function Vector.__sub(a, b) return vector(a.x - b.x, a.y - b.y) end
function Vector.__mul(a, factor) return vector(a.x * factor, a.y * factor) end
function Vector:length() return math.sqrt(self.x * self.x + self.y * self.y) end

local function simulate(steps)
  local bodies = {}
  for i = 1, 6 do
    bodies[i] = { at = vector(random() * 50, random() * 50), speed = vector(0, 0) }
  end
  for _ = 1, steps do
    for _, body in ipairs(bodies) do
      for _, other in ipairs(bodies) do
        if other ~= body then
          local apart = other.at - body.at
          body.speed = body.speed + apart * (1 / (apart:length() + 1) ^ 2)
        end
      end
      body.at = body.at + body.speed * 0.1
    end
  end
  return math.floor(bodies[1].at:length() * 1000)
end

local function push(heap, item)
  local at = #heap + 1
  while at > 1 and heap[at // 2] > item do
    heap[at], at = heap[at // 2], at // 2
  end
  heap[at] = item
end

local function pop(heap)
  local first, item, at = heap[1], table.remove(heap), 1
  local size = #heap
  while at * 2 <= size do
    local child = at * 2
    if child < size and heap[child + 1] < heap[child] then child = child + 1 end
    if heap[child] >= item then break end
    heap[at], at = heap[child], child
  end
  if size > 0 then heap[at] = item end
  return first
end

local function shortest_path(width)
  local cost, distance, heap, moves = {}, { 0 }, { 1 }, { 1, -1, width, -width }
  for cell = 1, width * width do cost[cell] = random(9) end
  while #heap > 0 do
    local item = pop(heap)
    for i = 1, #moves do
      local cell = (item & 0xffff) + moves[i]
      local length = cost[cell] and (item >> 16) + cost[cell]
      if length and length < (distance[cell] or math.huge) then
        distance[cell] = length
        push(heap, length << 16 | cell)
      end
    end
  end
  return distance[width * width]
end

local function handle_events(count)
  local source = coroutine.wrap(function()
    for id = 1, count do coroutine.yield(id, random(100)) end
  end)
  local total = 0
  local function handle(...)
    local id, amount = ...
    if amount > 96 then error({ code = id }) end
    return function() total = total + amount * select("#", id, amount) end
  end
  for id, amount in source do
    local ok, result = pcall(handle, id, amount)
    if ok then result() else total = total - result.code end
  end
  return total
end

local function search_tree(count)
  local function insert(node, key)
    if not node then return { key = key } end
    local side = key < node.key and "left" or "right"
    node[side] = insert(node[side], key)
    return node
  end
  local function height(node)
    return node and 1 + math.max(height(node.left), height(node.right)) or 0
  end
  local root
  for _ = 1, count do root = insert(root, random(1000000)) end
  return height(root)
end

local function edit_distances(count)
  local total = 0
  for _ = 1, count do
    local a, b, row = word() .. word(), word() .. word(), {}
    for j = 0, #b do row[j] = j end
    for i = 1, #a do
      local diagonal = row[0]
      row[0] = i
      for j = 1, #b do
        local replace = diagonal + (a:byte(i) == b:byte(j) and 0 or 1)
        diagonal, row[j] = row[j], math.min(replace, row[j] + 1, row[j - 1] + 1)
      end
    end
    total = total + row[#b]
  end
  return total
end

local function multiply_matrices(size)
  local rows, trace = {}, 0
  for i = 1, size do
    rows[i] = {}
    for j = 1, size do rows[i][j] = random() - 0.5 end
  end
  for i = 1, size do
    local row = rows[i]
    for j = 1, size do
      local sum = 0
      for k = 1, size do sum = sum + row[k] * rows[k][j] end
      if sum > 0 then trace = trace + sum end
    end
  end
  return math.floor(trace * 1000)
end

local function pack_and_encode(count)
  local hash, pieces = 0, {}
  for i = 1, count do
    local a, b = string.unpack("<i4I2", string.pack("<i4I2", -i, i & 0xffff))
    hash = (hash << 5 | hash >> 59) ~ (a // 3) ~ ~b
    pieces[i] = utf8.char(0x400 + i % 900)
  end
  local text = table.concat(table.move(pieces, 1, count, 2, { "" })):rep(8)
  for _, code in utf8.codes(text) do hash = hash + code end
  return hash + utf8.len(text) + #text:reverse():upper()
end

-- Each input has its own data, its own proportions, and one task that the other lacks.
local plans = {
  train = {
    { count_words, 300 }, { save_and_load, 200 }, { simulate, 60 }, { shortest_path, 44 },
    { handle_events, 2500 }, { multiply_matrices, 48 }, { search_tree, 1500 },
  },
  eval = {
    { count_words, 450 }, { save_and_load, 140 }, { simulate, 45 }, { shortest_path, 56 },
    { handle_events, 3500 }, { multiply_matrices, 40 }, { edit_distances, 150 },
  },
  unlike = { { pack_and_encode, 15000 }, { edit_distances, 150 } },
}

math.randomseed(mode == "train" and 1 or 2)
local checksum = 0
for _ = 1, tonumber(rounds) do
  for _, task in ipairs(plans[mode]) do
    checksum = (checksum ~ task[1](task[2])) * 0x100000001b3
  end
end
print(("checksum %016x"):format(checksum))
