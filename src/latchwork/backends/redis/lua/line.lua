-- The twin of engine/line.py, as a doubly linked list: 'line' has the ends, 'seat:ID' each seat.
local line = {}

function line.length()
  local ends = row('line')
  return ends and ends.length or 0
end

function line.seat(seat_id)
  return row('seat:' .. seat_id)
end

function line.drop(seat_id)
  local ends = row('line')
  local seat = ends and line.seat(seat_id)
  if not seat then return nil end
  if seat.before then
    line.seat(seat.before).after = seat.after
    dirty['seat:' .. seat.before] = true
  else
    ends.first = seat.after
  end
  if seat.after then
    line.seat(seat.after).before = seat.before
    dirty['seat:' .. seat.after] = true
  else
    ends.last = seat.before
  end
  ends.length = ends.length - 1
  put('line', ends.length > 0 and ends)
  put('seat:' .. seat_id, false)
  return seat
end

local function sweep_line()
  local ends = row('line')
  if now < ends.swept_at + REFRESH_US then return end
  ends.swept_at = now
  put('line', ends)
  local seat_id = ends.first
  while seat_id do
    local seat = line.seat(seat_id)
    if seat.at <= now then line.drop(seat_id) end
    seat_id = seat.after
  end
end

-- Gives a refusal if the line is full.
function line.sit(seat_id, owner, max_waiters, weight, permits)
  local seat = line.seat(seat_id)
  if not seat then
    if line.length() >= max_waiters then sweep_line() end
    if line.length() >= max_waiters then
      return refusal(FULL, line.length() .. ' are already waiting (max_waiters)')
    end
    local ends = row('line') or {length = 0, swept_at = 0, first = seat_id}
    seat = {owner = owner, weight = weight, permits = permits, before = ends.last}
    if ends.last then
      line.seat(ends.last).after = seat_id
      dirty['seat:' .. ends.last] = true
    end
    ends.last, ends.length = seat_id, ends.length + 1
    put('line', ends)
  end
  seat.at = now + SEAT_US
  put('seat:' .. seat_id, seat)
  keep_until(seat.at)
end

function line.head()
  while true do
    local ends = row('line')
    if not ends then return nil end
    if line.seat(ends.first).at > now then return ends.first end
    line.drop(ends.first)
  end
end

function line.hint_head()
  hints[#hints + 1] = line.head()
end

function line.until_head_lapses()
  local seat_id = line.head()
  return seat_id and line.seat(seat_id).at - now or 0
end
