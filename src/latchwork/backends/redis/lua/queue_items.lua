-- How queue.lua stores items. An item's data is in '.vID', and in '.mID' are its due time, order,
-- attempts, and whether it is delayed and dead.
-- Items that are put without delay are in order already, so they form a plain run whose ids are
-- numbers. Only the others are sorted, in the timetables '.items' and '.dead'.
-- 'queue' has the ends of the run, the last order, the latest time in the run, how many claims
-- have been collected, and how many items there are in all.
local foreign = open('queue', 'life', 'line', 'putters', '.items', '.dead', '.claims', lane)
if foreign then return foreign end

local run_first, run_end, last_order, latest, claimed, bodies = 0, 0, 0, 0, 0, 0
if get('queue') then
  run_first, run_end, last_order, latest, claimed, bodies = struct.unpack('>dddddd', get('queue'))
end

local items = {}

local function next_order()
  last_order = last_order + 1
  return last_order
end

function items.pack(item)
  return struct.pack('>dddBB', item.at, item.order, item.attempts, item.delayed, item.dead)
end

function items.unpack(text, start)
  local at, order, attempts, delayed, dead = struct.unpack('>dddBB', text, start)
  return {at = at, order = order, attempts = attempts, delayed = delayed, dead = dead}
end

function items.read(item_id)
  return items.unpack(get('.m' .. item_id), 1)
end

function items.waiting()
  return run_end - run_first + timetable.size('.items')
end

function items.shelve(item_id, item)
  put('.m' .. item_id, items.pack(item))
  timetable.put(item.dead == 1 and '.dead' or '.items', item_id, item.at, item.order)
end

-- Gives the id for an item that the caller will shelve.
function items.add_body(data)
  local item_id = string.format('s%d', next_order())
  put('.v' .. item_id, data)
  bodies = bodies + 1
  return item_id
end

function items.append(item, data)
  local item_id = string.format('%d', run_end)
  put('.m' .. item_id, items.pack(item))
  put('.v' .. item_id, data)
  run_end, bodies = run_end + 1, bodies + 1
end

function items.drop_body(item_id)
  put('.m' .. item_id, false)
  put('.v' .. item_id, false)
  bodies = bodies - 1
end

-- Gives the id and the item, due or not, and the timetable that it is in, if any.
function items.first(dead)
  local shelf = dead and '.dead' or '.items'
  local item_id = timetable.first(shelf)
  local item = item_id and items.read(item_id)
  if not dead and run_first < run_end then
    local run_id = string.format('%d', run_first)
    local head = items.read(run_id)
    if not item or is_before({head.at, head.order}, {item.at, item.order}) then return run_id, head end
  end
  return item_id, item, shelf
end

function items.first_due(dead)
  local item_id, item, shelf = items.first(dead)
  if item and (item.delayed == 0 or item.at <= now) then return item_id, item, shelf end
end

function items.pop_due(dead)
  local item_id, item, shelf = items.first_due(dead)
  if shelf then timetable.drop(shelf, item_id) elseif item then run_first = run_first + 1 end
  return item_id, item
end

function items.wipe()
  lasting.wipe()
  run_first, claimed, bodies = run_end, 0, 0
end

function items.save()
  local state = struct.pack('>dddddd', run_first, run_end, last_order, latest, claimed, bodies)
  if last_order > 0 and state ~= get('queue') then put('queue', state) end
end
