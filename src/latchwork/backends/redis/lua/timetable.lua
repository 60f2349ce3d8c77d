-- The twin of Timetable in engine/tables.py, as a binary heap. For a timetable called NAME, that
-- field has its size, 'NAME#N' the entry {at, order, id} at place N, and 'NAME@ID' an id's place.
--
-- From clock.lua: now
-- From store.lua: get, keep_until, put, row

local timetable = {}

local function is_before(one, other)
  return one[Timed.at] < other[Timed.at]
    or (one[Timed.at] == other[Timed.at] and one[Timed.order] < other[Timed.order])
end

local function place_entry(name, place, entry)
  put(name .. '#' .. place, entry)
  put(name .. '@' .. entry[Timed.id], place)
end

-- Puts the entry where it belongs, starting from a place that is free.
local function sift(name, place, entry, size)
  while place > 1 do
    local parent = row(name .. '#' .. math.floor(place / 2))
    if not is_before(entry, parent) then break end
    place_entry(name, place, parent)
    place = math.floor(place / 2)
  end
  while place * 2 <= size do
    local next_place = place * 2
    local child = row(name .. '#' .. next_place)
    local sibling = next_place < size and row(name .. '#' .. (next_place + 1))
    if sibling and is_before(sibling, child) then child, next_place = sibling, next_place + 1 end
    if not is_before(child, entry) then break end
    place_entry(name, place, child)
    place = next_place
  end
  place_entry(name, place, entry)
end

function timetable.size(name)
  return tonumber(get(name)) or 0
end

-- Adds an id, or moves it.
function timetable.put(name, row_id, at, order)
  local size, place = timetable.size(name), tonumber(get(name .. '@' .. row_id))
  if not place then
    size, place = size + 1, size + 1
    put(name, size)
  end
  sift(name, place, {at, order, row_id}, size)
end

-- Adds an id after all others of the same time. The field 'order' counts them.
function timetable.add(name, row_id, at)
  put('order', (tonumber(get('order')) or 0) + 1)
  timetable.put(name, row_id, at, get('order'))
end

function timetable.drop(name, row_id)
  local size, place = timetable.size(name), tonumber(get(name .. '@' .. row_id))
  if place < size then sift(name, place, row(name .. '#' .. size), size - 1) end
  put(name .. '#' .. size, false)
  put(name .. '@' .. row_id, false)
  put(name, size > 1 and size - 1)
end

-- Gives the first id and its time.
function timetable.first(name)
  local entry = get(name) and row(name .. '#1')
  if entry then return entry[Timed.id], entry[Timed.at] end
end

function timetable.first_due(name)
  local row_id, at = timetable.first(name)
  if row_id and at <= now then return row_id end
end

function timetable.until_first(name)
  local row_id, at = timetable.first(name)
  return row_id and math.max(1, at - now) or 0
end

-- For a timetable of leases. Gives the end of this one, or false if it is gone.
function timetable.prolong(name, row_id, lease_us)
  local place = get(name .. '@' .. row_id)
  local entry = place and row(name .. '#' .. place)
  if entry and now + lease_us > entry[Timed.at] then
    timetable.put(name, row_id, now + lease_us, entry[Timed.order])
    keep_until(now + lease_us)
  end
  return entry and math.max(entry[Timed.at], now + lease_us)
end
