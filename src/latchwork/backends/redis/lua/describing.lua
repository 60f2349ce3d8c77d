-- The twin of engine/describing.py. It writes nothing. Unlike the other scripts it takes several
-- keys, and answers for as many of the first ones as its effort allows.
local most_entries, most_bytes = command[3], command[4]
local report

-- The rows of a timetable that are alive, oldest first, and those that have expired.
local function leases(name, row_prefix)
  local live, expired, size = {}, {}, tonumber(get(name)) or 0
  for place = 1, math.min(size, MOST_LOOKED) do
    local entry = row(name .. '#' .. place)
    local found = row(row_prefix .. entry[3])
    found.at, found.order, found.id = entry[1], entry[2], entry[3]
    table.insert(found.at > now and live or expired, found)
  end
  effort = effort + 2 * (#live + #expired)
  table.sort(live, function(one, other) return one.order < other.order end)
  return live, expired, size - #expired
end

local function entry(found, role, weight, token, permits)
  local owner, most = found.owner, LABEL_BYTES + most_bytes
  if #owner > most then
    while bit.band(string.byte(owner, most + 1), 192) == 128 do most = most - 1 end
    effort, owner = effort + #owner / BYTES_PER_EFFORT, string.sub(owner, 1, most)
  end
  return {found.id, owner, role, found.at - now, weight or 0, permits or 0, token or 0}
end

local function entries(rows, describe)
  local listed = {}
  for index = 1, math.min(#rows, most_entries) do listed[index] = describe(rows[index]) end
  return listed
end

local function line(which, role)
  local ends = row(which or 'line')
  if not ends then return end
  local seat_id, looked, listed = ends.first, 0, 0
  report.waiters, report.waiting = (report.waiters or 0) + ends.length, report.waiting or {}
  while seat_id and looked < MOST_LOOKED do
    local seat = row('seat:' .. seat_id)
    if seat.at <= now then
      report.waiters = report.waiters - 1
    elseif listed < most_entries then
      seat.id, listed = seat_id, listed + 1
      table.insert(report.waiting, entry(seat, role or WAITS, seat.weight, 0, seat.permits))
    end
    seat_id, looked = seat.after, looked + 1
  end
  effort = effort + looked
end

local function has_expired()
  local life = get('life')
  if life then report.ttl_us = math.max(0, struct.unpack('>d', life) - now) end
  return report.ttl_us == 0
end

local function preview(data)
  local start = string.sub(data, 1, most_bytes)
  report.value_hex = string.format(string.rep('%02x', #start), string.byte(start, 1, -1))
  report.value_bytes, effort = #data, effort + #data / BYTES_PER_EFFORT
end

local kernels = {}

function kernels.grant()
  if get('solo') then
    local hold_id, at, token, weight, rest = struct.unpack('>c' .. ID_LENGTH .. 'ddd', get('solo'))
    if at <= now then return end
    local hold = {id = hold_id, at = at, owner = string.sub(get('solo'), rest)}
    report.holders, report.number = 1, weight
    report.holding = most_entries > 0 and {entry(hold, HOLDS, weight, token)} or nil
  elseif get('holds') then
    local live, expired, count = leases('holds', 'hold:')
    report.holders, report.number = count, struct.unpack('>d', get('state'), 9)
    for _, hold in ipairs(expired) do report.number = report.number - hold.weight end
    report.holding = entries(live, function(hold)
      return entry(hold, hold.collected and HOLDS or OFFERED, hold.weight, hold.token)
    end)
  end
  line()
  if get('watchers') then
    local watching, _, count = leases('watchers', 'watcher:')
    report.waiters, report.waiting = (report.waiters or 0) + count, report.waiting or {}
    for index = 1, math.min(#watching, most_entries - #report.waiting) do
      table.insert(report.waiting, entry(watching[index], WAITS, 0, watching[index].order))
    end
  end
end

function kernels.rate()
  local limits = {}
  for _, meter_id in ipairs(row('meters') or {}) do
    local meter = meters.current(meter_id)
    if meter.level > 0 then
      table.insert(limits,
        {meter.label, meter.period_us, meter.is_bucket, meter.amount, meters.used(meter)})
    end
    effort = effort + 1
  end
  report.limits = limits
  line()
  return #limits > 0
end

function kernels.cell()
  if has_expired() then return end
  local cell = get('cell')
  local is_there = cell and #cell > 8
  if is_there then
    report.stamp, report.number = struct.unpack('>dd', cell)
    report.shape = string.sub(cell, 17)
    preview(get('data'))
  end
  if report.shape ~= TIMER_SHAPE or report.number > now then line() end
  return is_there
end

function kernels.barrier()
  local gate = not has_expired() and row('gate')
  local live, expired = leases('parties', 'party:')
  report.cause = gate and gate.cause or nil
  for _, party in ipairs(expired) do
    if not party.has_outcome then
      report.cause = report.cause or DIED
      return true
    end
  end
  local acting, waiting = {}, {}
  for _, party in ipairs(live) do
    if not party.has_outcome then table.insert(party.is_acting and acting or waiting, party) end
  end
  report.holders = #acting
  report.holding = entries(acting, function(party) return entry(party, ACTS) end)
  report.waiting = entries(waiting, function(party) return entry(party, HAS_ARRIVED) end)
  if gate and gate.round then
    local this = row('round:' .. gate.round)
    report.parties, report.arrived = this.parties, this.arrived
  end
  report.waiters = math.max(#waiting, report.arrived or 0)
  return gate
end

function kernels.phase()
  local tally, phase = not has_expired() and row('tally'), 0
  if tally then
    local registered, arrived = tally.registered, tally.arrived
    local live, expired, count = leases('parties', 'party:')
    table.sort(expired, function(one, other)
      return one.at < other.at or one.at == other.at and one.order < other.order
    end)
    phase = tally.phase
    for _, party in ipairs(expired) do
      registered = registered - party.count
      arrived = arrived - (party.phase == phase and party.arrived or 0)
      if arrived == registered then phase, arrived = phase + 1, 0 end
    end
    report.number, report.parties, report.arrived, report.holders = phase, registered, arrived, count
    report.holding = entries(live, function(party)
      local is_in = party.phase == phase and party.arrived == party.count
      return entry(party, is_in and HAS_ARRIVED or REGISTERED, party.count)
    end)
  end
  if not tally or phase == tally.phase then line() end
  return tally
end

function kernels.queue()
  line()
  line('putters', PUTS)
  if has_expired() or not get('queue') then return end
  local run_first, run_end, _, _, _, bodies = struct.unpack('>dddddd', get('queue'))
  local live, expired, count = leases('.claims', '.claim:')
  local dying = 0
  for _, claim in ipairs(expired) do
    local _, _, attempts, _, dead = struct.unpack('>dddBB', get('.m' .. claim.item_id))
    if dead == 1 or claim.max_attempts > 0 and claim.max_attempts <= attempts + 1 then
      dying = dying + 1
    end
  end
  report.items = run_end - run_first + (tonumber(get('.items')) or 0) + #expired - dying
  report.dead, report.holders = (tonumber(get('.dead')) or 0) + dying, count
  report.holding = entries(live, function(claim)
    return entry(claim, claim.max_attempts > 0 and CLAIMS or OFFERED)
  end)
  local first = row('.items#1')
  if run_first < run_end then
    local item_id = string.format('%d', run_first)
    local at, order = struct.unpack('>dd', get('.m' .. item_id))
    if not first or at < first[1] or at == first[1] and order < first[2] then
      first = {at, order, item_id}
    end
  end
  if first then
    report.due_us = first[1]
    preview(get('.v' .. first[3]))
  end
  return bodies > 0
end

function kernels.topic()
  line()
  if has_expired() or not get('log') then return end
  local _, first, last, deleted = struct.unpack('>dddB', get('log'))
  if deleted == 1 then return end
  report.items, report.number = last - first, last
  if last > first then preview(get(string.format('.%d', last - 1))) end
  return true
end

function kernels.signal()
  line()
end

local function describe(name)
  local kernel = open(name)
  if not kernel then return '' end
  report = {key = name, kernel = kernel, now_us = now}
  local is_there = kernels[kernel]() or (report.holders or 0) + (report.waiters or 0) > 0
  return is_there and cmsgpack.pack(report) or ''
end

local reports = {}
for index, name in ipairs(KEYS) do
  local is_ours, found = pcall(describe, name)
  if not is_ours then
    -- A right that our user lacks says nothing about the key.
    local cause = type(found) == 'table' and found.err or tostring(found)
    if string.find(cause, 'ACL') or string.find(cause, 'user executing') then error(found) end
    found = cmsgpack.pack({key = name, kernel = FOREIGN})
  end
  reports[index], effort = found, effort + 1 + #name / BYTES_PER_EFFORT
  if effort >= EFFORT_PER_CALL then break end
end
return {DONE, 0, {}, reports}
