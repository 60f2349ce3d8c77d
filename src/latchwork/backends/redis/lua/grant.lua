-- The twin of engine/kernels/grant.py. 'state' has the last token and, unless the name is free, the
-- weight in use. Each hold is a row 'hold:ID', and the timetable 'holds' has the ends of the leases.
local foreign = open('state', 'solo', 'holds', 'line')
if foreign then return foreign end

local last_token, used = 0, 0
if get('state') then
  last_token = struct.unpack('>d', get('state'))
  if #get('state') > 8 then used = struct.unpack('>d', get('state'), 9) end
end

local function next_token()
  last_token = math.max(last_token + 1, now)
  return last_token
end

local function save(hold_id, hold)
  put('hold:' .. hold_id, hold)
  timetable.put('holds', hold_id, hold.at, hold.token)
  keep_until(hold.at)
end

local function add(hold_id, hold)
  save(hold_id, hold)
  used = used + hold.weight
end

local function remove(hold_id)
  local hold = row('hold:' .. hold_id)
  if hold then
    put('hold:' .. hold_id, false)
    timetable.drop('holds', hold_id)
    used = used - hold.weight
  end
  return hold
end

local function tidy()
  while timetable.first_due('holds') do remove(timetable.first_due('holds')) end
  while true do
    local seat_id = line.head()
    local seat = seat_id and line.seat(seat_id)
    if not seat or used + seat.weight > seat.permits then break end
    line.drop(seat_id)
    add(seat_id, {at = seat.at, token = next_token(), owner = seat.owner, weight = seat.weight})
    hints[#hints + 1] = seat_id
  end
end

local function set_lease(hold_id, hold, lease_us)
  hold.at = now + lease_us
  save(hold_id, hold)
  if lease_us < REFRESH_US then line.hint_head() end
end

local function prolong(hold_id, hold, lease_us)
  if now + lease_us > hold.at then
    hold.at = now + lease_us
    save(hold_id, hold)
  end
end

local function describe(status)
  local first = timetable.first('holds')
  local wake_us = soonest(timetable.until_first('holds'), line.until_head_lapses())
  return {status, 0, {used, line.length()}, {first and row('hold:' .. first).owner}, wake_us}
end

local grant = {}

function grant.grant_acquire(_, owner, lease_us, weight, permits, max_waiters)
  local _, refused = receipts.recall(id)
  if refused then return refused end
  tidy()
  local hold = row('hold:' .. id)
  if hold then
    if hold.collected then
      prolong(id, hold, lease_us)
    else
      hold.collected = true
      set_lease(id, hold, lease_us)
    end
    return hold.token
  end
  if line.length() == 0 and used + weight <= permits then
    hold = {at = now + lease_us, token = next_token(), owner = owner, weight = weight,
            collected = true}
    add(id, hold)
    return hold.token
  end
  return max_waiters > 0 and line.sit(id, owner, max_waiters, weight, permits) or describe(WAIT)
end

function grant.grant_release()
  local hold = remove(id)
  tidy()
  return hold and 0 or {NO}
end

function grant.grant_withdraw()
  receipts.void(id)
  line.drop(id)
  return grant.grant_release()
end

function grant.grant_renew(_, lease_us, token)
  tidy()
  local hold = row('hold:' .. id)
  if not hold then return {NO} end
  prolong(id, hold, lease_us)
  last_token = math.max(last_token, token)
  return 0
end

function grant.grant_reweigh(_, weight)
  tidy()
  local hold = row('hold:' .. id)
  if not hold then return {NO} end
  if weight < hold.weight then
    used, hold.weight = used - (hold.weight - weight), weight
    put('hold:' .. id, hold)
    tidy()
  end
  return 0
end

function grant.grant_transfer(_, new_id, owner, lease_us)
  local _, refused = receipts.recall(new_id)
  if refused then return refused end
  tidy()
  local hold = row('hold:' .. new_id)
  if not hold then
    hold = remove(id)
    if not hold then return {NO} end
    hold.owner = owner
    add(new_id, hold)
    set_lease(new_id, hold, lease_us)
  end
  return {DONE, hold.token, {hold.weight}}
end

function grant.grant_inspect()
  tidy()
  local reply, first = describe(DONE), timetable.first('holds')
  if first and row('hold:' .. first).collected then reply[2] = row('hold:' .. first).token end
  return reply
end

if get('solo') then
  local hold_id, at, token, weight, rest = struct.unpack('>c' .. ID_LENGTH .. 'ddd', get('solo'))
  local owner = string.sub(get('solo'), rest)
  put('solo', false)
  add(hold_id, {at = at, token = token, owner = owner, weight = weight, collected = true})
end

local reply = grant[tag](unpack(command, 3))
local is_free = not get('holds') and not get('line')
local state = is_free and struct.pack('>d', last_token) or struct.pack('>dd', last_token, used)
if last_token > 0 and state ~= get('state') then put('state', state) end
if is_free then retire() end
return finish(reply, tag == 'grant_acquire')
