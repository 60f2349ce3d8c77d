-- The twin of engine/line.py, as a doubly linked list: 'line' has the ends, 'seat:ID' each seat.
-- A kernel with a second line names that one's field as `which`.
local line = {}

function line.length(which)
  local ends = row(which or 'line')
  return ends and ends.length or 0
end

function line.seat(seat_id)
  return row('seat:' .. seat_id)
end

function line.drop(seat_id, which)
  local ends = row(which or 'line')
  local seat = ends and line.seat(seat_id)
  if not seat or seat.which ~= which then return nil end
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
  put(which or 'line', ends.length > 0 and ends)
  put('seat:' .. seat_id, false)
  return seat
end

local function sweep_line(which)
  local ends = row(which or 'line')
  if now < ends.swept_at + REFRESH_US then return end
  ends.swept_at = now
  put(which or 'line', ends)
  local seat_id = ends.first
  while seat_id do
    local seat = line.seat(seat_id)
    if seat.at <= now then line.drop(seat_id, which) end
    seat_id = seat.after
  end
end

-- Gives a refusal if the line is full.
function line.sit(seat_id, owner, max_waiters, weight, permits, lasts_us, which)
  local seat = line.seat(seat_id)
  if not seat then
    if line.length(which) >= max_waiters then sweep_line(which) end
    if line.length(which) >= max_waiters then
      return refusal(FULL, line.length(which) .. ' are already waiting (max_waiters)')
    end
    local ends = row(which or 'line') or {length = 0, swept_at = 0, first = seat_id}
    seat = {owner = owner, weight = weight, permits = permits, before = ends.last, which = which}
    if ends.last then
      line.seat(ends.last).after = seat_id
      dirty['seat:' .. ends.last] = true
    end
    ends.last, ends.length = seat_id, ends.length + 1
    put(which or 'line', ends)
  end
  seat.at = now + (lasts_us or SEAT_US)
  put('seat:' .. seat_id, seat)
  keep_until(seat.at)
end

function line.head(which)
  while true do
    local ends = row(which or 'line')
    if not ends then return nil end
    if line.seat(ends.first).at > now then return ends.first end
    line.drop(ends.first, which)
  end
end

function line.hint_head(which)
  hints[#hints + 1] = line.head(which)
end

function line.hint_all()
  local seat_id = row('line') and row('line').first
  while seat_id do
    hints[#hints + 1] = seat_id
    seat_id = line.seat(seat_id).after
  end
end

function line.wake_all()
  local woken = {}
  while line.head() do
    woken[#woken + 1] = line.head()
    hints[#hints + 1] = line.head()
    line.drop(line.head())
  end
  return woken
end

function line.until_head_lapses(which)
  local seat_id = line.head(which)
  return seat_id and line.seat(seat_id).at - now or 0
end
