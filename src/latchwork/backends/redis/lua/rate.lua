-- The twin of engine/kernels/rate.py, with rate_changes.py and rate_line.py.
-- The row 'meters' lists the ids of the meters, and 'former' has what only a former meter needs, by id.
-- A seat has its waiter's `limits`, and the row 'line' has their `demands`.
local foreign = open('line', 'meters')
if foreign then return foreign end

-- Changed limits, as in rate_changes.py.

local function stored_meters(limits)
  local stored, notes, is_stated = {}, row('former') or {}, {}
  for _, limit in ipairs(limits) do is_stated[meter_id_of(limit)] = true end
  for index, meter_id in ipairs(row('meters')) do
    local meter, note = meters.stored(meter_id), notes[meter_id] or {aliases = {}}
    meter.id, meter.is_former, meter.aliases = meter_id, not is_stated[meter_id], note.aliases
    -- The times differ if a release that keeps no notes has stated the meter since.
    meter.stated_at = note.at == meter.at and note.stated_at or meter.at
    meter.is_in_use = meters.current(meter_id).level > 0
    stored[index] = meter
  end
  return stored
end

-- Gives a test for siblings, and whether the renames are unclear.
local function find_renames(limits, stored)
  local stated, known, renames, paired, others = {}, {}, {}, {}, {}
  for _, limit in ipairs(limits) do stated[limit[1]], renames[limit[1]] = true, {} end
  local function pair(label, old_label)
    renames[label][old_label], paired[label], paired[old_label] = true, true, true
  end
  for _, meter in ipairs(stored) do
    known[meter.label] = true
    if not stated[meter.label] then others[#others + 1] = meter end
    for _, alias in ipairs(meter.aliases) do
      if stated[alias] and not stated[meter.label] then pair(alias, meter.label) end
      if stated[meter.label] and not stated[alias] then pair(meter.label, alias) end
    end
  end
  local equal = {}
  for _, limit in ipairs(limits) do
    for _, old in ipairs(others) do
      if limit[2] == old.amount and limit[3] == old.period_us
          and not paired[limit[1]] and not paired[old.label]
          and (not known[limit[1]] or limit[1] == '' or old.label == '') then
        equal[#equal + 1] = {limit[1], old.label}
      end
    end
  end
  for _, labels in ipairs(equal) do pair(unpack(labels)) end
  local new, gone, are_several, is_in_use = nil, nil, false, false
  for label in pairs(stated) do
    if not known[label] and not paired[label] then new, are_several = label, new ~= nil end
  end
  for _, old in ipairs(others) do
    local is_gone = not paired[old.label]
    for _, alias in ipairs(old.aliases) do is_gone = is_gone and not known[alias] end
    if is_gone then
      are_several = are_several or gone and gone ~= old.label
      gone, is_in_use = old.label, is_in_use or old.is_in_use
    end
  end
  if new and gone and not are_several then pair(new, gone) end
  local function are_siblings(limit, meter)
    return limit[1] == meter.label or renames[limit[1]][meter.label]
  end
  return are_siblings, new and are_several and is_in_use
end

local function own_meter(limit, meter_id)
  local meter = meters.load(meter_id, limit[1], limit[3], limit[4] > 0)
  local stored_at = meter.at
  meters.advance(meter).amount = limit[2]
  return meter, stored_at
end

local function caught_up(limit, limits, changes)
  local meter_id, longer, latest_at = meter_id_of(limit), {}, 0
  local best, own_at = meters.new(limit, now), nil
  if get(meter_id) then best, own_at = own_meter(limit, meter_id) end
  local best_at = own_at or now
  for _, other in ipairs(own_at and {} or limits) do
    if other[1] == limit[1] and other[3] > limit[3] then longer[other[3]] = true end
  end
  for _, sibling in ipairs(changes.stored) do
    if changes.are_siblings(limit, sibling) and not longer[sibling.period_us]
        and (not own_at or sibling.is_former and sibling.at > own_at) then
      local heir = sibling.is_in_use and meters.inherited(limit, sibling)
      if heir and meters.used(heir) > meters.used(best) then best, best_at = heir, sibling.at end
      latest_at = math.max(latest_at, sibling.at)
    end
  end
  if latest_at > best_at then best.since, best.lows = math.max(best.since, latest_at + 1), '' end
  return best
end

-- Gives the meters as they are now, and then a table only if the name's limits have changed.
local function read(limits)
  local ids, current = row('meters'), {}
  local is_same = not ids or #ids == #limits
  for index, limit in ipairs(limits) do
    local meter_id = meter_id_of(limit)
    is_same = is_same and (not ids or get(meter_id))
    if not is_same then break end
    current[index] = ids and own_meter(limit, meter_id) or meters.new(limit, now)
  end
  if is_same then return current end
  local changes = {stored = stored_meters(limits)}
  changes.are_siblings, changes.is_unclear = find_renames(limits, changes.stored)
  for index, limit in ipairs(limits) do current[index] = caught_up(limit, limits, changes) end
  return current, changes
end

local function apply(meter, change, charged_us)
  if change < 0 then
    meters.give_back(meter, -change, charged_us)
  else
    meters.add(meter, math.min(change, math.max(0, MAX_NUMBER - meters.used(meter))))
  end
end

local function store(meter_id, meter)
  meters.store(meter_id, meter)
  keep_until(now + math.min(meters.until_idle(meter), MAX_NUMBER))
end

local function update_former(limits, changes, charged_us)
  local notes, ids = {}, {}
  for _, meter in ipairs(changes.stored) do
    local is_wanted = now < meter.stated_at + math.max(meter.period_us, FORMER_METER_US)
    if meter.is_former and not is_wanted and not meter.is_in_use then
      meters.drop(meter.id)
    elseif meter.is_former then
      local cost, aliases = nil, {}
      for _, heir in ipairs(limits) do
        if changes.are_siblings(heir, meter) then
          cost = math.max(cost or heir[5], heir[5])
          if heir[1] ~= meter.label then aliases[#aliases + 1] = heir[1] end
        end
      end
      if cost and is_wanted then
        apply(meters.advance(meter), cost, charged_us)
        store(meter.id, meter)
      end
      notes[meter.id] = {at = meter.at, stated_at = meter.stated_at,
                         aliases = cost and aliases or meter.aliases}
    end
  end
  for _, meter_id in ipairs(row('meters')) do
    if get(meter_id) then ids[#ids + 1] = meter_id end
  end
  while #ids > MAX_METERS do
    local oldest
    for index, meter_id in ipairs(ids) do
      local note = notes[meter_id]
      if note and (not oldest or note.stated_at < notes[ids[oldest]].stated_at) then oldest = index end
    end
    notes[ids[oldest]] = nil
    meters.drop(table.remove(ids, oldest))
  end
  put('meters', ids)
  put('former', next(notes) ~= nil and notes)
end

local function write(limits, current, changes, charged_us)
  for index, limit in ipairs(limits) do
    local meter_id = meter_id_of(limit)
    if not get(meter_id) then
      local ids = row('meters') or {}
      ids[#ids + 1] = meter_id
      put('meters', ids)
    end
    store(meter_id, current[index])
  end
  if changes then update_former(limits, changes, charged_us) end
end

-- The wait queue, as in rate_line.py. A demand is {calls, total, largest}.

local function plus(demand, calls, cost)
  demand = demand or {0, 0, 0}
  return {demand[1] + calls, demand[2] + calls * cost, math.max(demand[3], cost)}
end

local function count(limits, calls)
  local ends, costs = row('line'), {}
  if not ends then return end
  ends.demands = ends.demands or {}
  for _, limit in ipairs(limits) do costs[limit[1]] = limit[5] end
  for label, cost in pairs(costs) do
    local demand = plus(ends.demands[label], calls, cost)
    ends.demands[label] = demand[1] > 0 and demand or nil
  end
end

local drop_seat = line.drop

function line.drop(seat_id)
  local seat = drop_seat(seat_id)
  if seat and seat.limits then count(seat.limits, -1) end
end

local function sit(limits, owner, max_waiters)
  local is_seated = line.seat(id)
  local refused = line.sit(id, owner, max_waiters)
  if refused or is_seated then return refused end
  line.seat(id).limits = limits
  count(limits, 1)
end

local function ways_to_pack(demand, amount)
  local calls, total, excess = demand[1], demand[2], demand[2] - amount
  if excess <= 0 then return {{0, total}} end
  local largest = math.min(math.max(demand[3], 1), amount)
  local least_calls, least_cost = math.floor(amount / largest), amount - largest + 1
  local by_calls, by_cost = math.floor((calls - 1) / least_calls), math.ceil(excess / least_cost)
  return {{by_calls, (calls - by_calls * least_calls) * largest}, {by_cost, total - by_cost * least_cost},
          {2 * math.ceil(excess / amount), amount}}
end

local function until_demand_fits(meter, limit, demand)
  if meter.is_bucket then return math.min(meters.until_fits(meter, limit, demand[2]), MAX_NUMBER) end
  local soonest_us = MAX_NUMBER
  for _, way in ipairs(ways_to_pack(demand, limit[2])) do
    local delay_us = meters.until_fits(meter, limit, way[2]) + way[1] * limit[3]
    if delay_us > 0 and limit[2] >= SLICES then
      delay_us = delay_us + (way[1] + 1) * math.floor(limit[3] / SLICES)
    end
    soonest_us = math.min(soonest_us, delay_us)
  end
  return soonest_us
end

local function until_served(limits, current, waiters)
  local ends, calls, for_usage_us, for_queue_us = row('line'), waiters + 1, 0, 0
  local function allow_for(limit, meter)
    local demand = ends.demands and ends.demands[limit[1]]
    -- A release that keeps no demands may have dropped seats that are still counted.
    demand = plus(demand, math.max(0, calls - (demand and demand[1] or 0)), limit[5])
    local if_idle_us = until_demand_fits(meters.new(limit, now), limit, demand)
    for_usage_us = math.max(for_usage_us, until_demand_fits(meter, limit, demand) - if_idle_us)
    for_queue_us = for_queue_us + if_idle_us
  end
  for index, limit in ipairs(limits) do allow_for(limit, current[index]) end
  local theirs, their_meters = line.seat(ends.first).limits or {}, nil
  for index, limit in ipairs(theirs) do
    local is_stated = false
    for _, own in ipairs(limits) do
      is_stated = is_stated
        or own[1] == limit[1] and own[2] == limit[2] and own[3] == limit[3] and own[4] == limit[4]
    end
    if not is_stated then
      their_meters = their_meters or read(theirs)
      allow_for(limit, their_meters[index])
    end
  end
  return math.min(for_usage_us + for_queue_us + WAKE_UP_US + calls * HAND_OVER_US, MAX_NUMBER)
end

-- The kernel, as in rate.py.

-- Gives the delay, or nil and a refusal.
local function until_all_fit(limits, current, changes)
  if changes and changes.is_unclear then return nil, refusal(WRONG_KIND, UNCLEAR_RENAME) end
  local delay_us = 0
  for index, limit in ipairs(limits) do
    if limit[5] < 0 or limit[5] > (limit[4] > 0 and limit[4] or limit[2]) then
      return nil, refusal(INVALID, 'the cost can never fit')
    end
    delay_us = math.max(delay_us, meters.until_fits(current[index], limit, limit[5]))
  end
  return math.min(delay_us, MAX_NUMBER)
end

local function correct(limits, charged_us)
  local current, changes = read(limits)
  for index, limit in ipairs(limits) do apply(current[index], limit[5], charged_us) end
  write(limits, current, changes, charged_us)
  line.hint_head()
end

local function describe(status, number, limits, current, wake_us)
  local numbers = {}
  for index, limit in ipairs(limits) do
    local meter = current[index]
    numbers[index * 2 - 1] = math.max(0, (limit[4] > 0 and limit[4] or limit[2]) - meters.used(meter))
    numbers[index * 2] = math.min(meters.until_idle(meter), MAX_NUMBER)
  end
  return {status, number, numbers, {}, wake_us}
end

local rate = {}

function rate.rate_charge(_, limits, owner, max_waiters)
  local receipt, stale = receipts.recall(id)
  if stale then return stale end
  local current, changes = read(limits)
  if receipt then return describe(DONE, receipt.number, limits, current) end
  local delay_us, refused = until_all_fit(limits, current, changes)
  if refused then return refused end
  local head, wake_us = line.head(), delay_us
  if head and head ~= id then
    wake_us = line.until_head_lapses()
  elseif delay_us == 0 then
    for index, limit in ipairs(limits) do meters.add(current[index], limit[5]) end
    write(limits, current, changes, now)
    receipts.remember(id, now)
    if head then
      line.drop(head)
      line.hint_head()
    end
    return describe(DONE, now, limits, current)
  end
  refused = max_waiters > 0 and sit(limits, owner, max_waiters)
  if refused then return refused end
  local waiters = line.length()
  if waiters > 0 and line.seat(id) then waiters = waiters - 1 end
  if waiters > 0 then delay_us = until_served(limits, current, waiters) end
  return describe(WAIT, delay_us, limits, current, wake_us)
end

function rate.rate_refund(_, limits)
  local receipt = receipts.void(id)
  local was_head = line.head() == id
  line.drop(id)
  if receipt then
    for _, limit in ipairs(limits) do limit[5] = -limit[5] end
    correct(limits, receipt.number)
  elseif was_head then
    line.hint_head()
  end
  return 0
end

function rate.rate_settle(_, limits, charged_us)
  local receipt, stale = receipts.recall(id)
  if stale then return stale end
  if not receipt then
    correct(limits, charged_us)
    receipts.remember(id)
  end
  return describe(DONE, 0, limits, (read(limits)))
end

function rate.rate_peek(limits)
  local current, changes = read(limits)
  local delay_us, refused = until_all_fit(limits, current, changes)
  if refused then return refused end
  if line.head() then delay_us = until_served(limits, current, line.length()) end
  return describe(delay_us > 0 and WAIT or DONE, delay_us, limits, current)
end

function rate.rate_reset()
  local receipt, stale = receipts.recall(id)
  if stale then return stale end
  if not receipt then
    for _, meter_id in ipairs(row('meters') or {}) do meters.drop(meter_id) end
    put('meters', false)
    put('former', false)
    receipts.remember(id)
    line.hint_head()
    if line.length() == 0 then retire() end
  end
  return 0
end

local reply = rate[tag](unpack(command, 3))
-- A refusal that takes no seat is given even when Redis is out of memory.
return finish(reply, tag == 'rate_charge' and (reply[1] == DONE or command[6] > 0))
