-- The twin of engine/kernels/rate.py. The row 'meters' lists the ids of the meters.
local foreign = open('line', 'meters')
if foreign then return foreign end

local function stored_meters()
  local found = {}
  for _, meter_id in ipairs(row('meters') or {}) do found[meter_id] = meters.current(meter_id) end
  return found
end

local function outranks(meter, best)
  if meters.used(meter) ~= meters.used(best) then return meters.used(meter) > meters.used(best) end
  if meter.period_us ~= best.period_us then return meter.period_us > best.period_us end
  return meter.is_bucket
end

local function donor(limit, limits)
  local label, longer, best, best_id = limit[1], {}, nil, nil
  for _, other in ipairs(limits) do
    if other[1] == label and other[3] > limit[3] then longer[other[3]] = true end
  end
  for meter_id, meter in pairs(stored_meters()) do
    if meter.label == label and not longer[meter.period_us] and meter.level > 0
        and (not best or outranks(meter, best)) then
      best, best_id = meter, meter_id
    end
  end
  return best and meters.load(best_id, label, best.period_us, best.is_bucket)
end

local function read(limits)
  local current = {}
  for index, limit in ipairs(limits) do
    local meter_id = meter_id_of(limit)
    if get(meter_id) then
      current[index] = meters.advance(meters.load(meter_id, limit[1], limit[3], limit[4] > 0))
      current[index].amount = limit[2]
    else
      current[index] = meters.new(limit, donor(limit, limits))
    end
  end
  return current
end

local function drop_idle_meters()
  local kept = {}
  for meter_id, meter in pairs(stored_meters()) do
    if meter.level > 0 then kept[#kept + 1] = meter_id else meters.drop(meter_id) end
  end
  put('meters', #kept > 0 and kept)
end

local function write(limits, current)
  local was_known, has_grown = get('meters'), false
  for index, limit in ipairs(limits) do
    local meter_id = meter_id_of(limit)
    if not get(meter_id) then
      local ids = row('meters') or {}
      ids[#ids + 1], has_grown = meter_id, true
      put('meters', ids)
    end
    meters.store(meter_id, current[index])
    keep_until(now + math.min(meters.until_idle(current[index]), MAX_NUMBER))
  end
  if was_known and has_grown then drop_idle_meters() end
end

-- Gives the delay, or nil and a refusal.
local function until_all_fit(limits, current)
  local delay_us = 0
  for index, limit in ipairs(limits) do
    if limit[5] < 0 or limit[5] > (limit[4] > 0 and limit[4] or limit[2]) then
      return nil, refusal(INVALID, 'the cost can never fit')
    end
    delay_us = math.max(delay_us, meters.until_fits(current[index], limit))
  end
  return math.min(delay_us, MAX_NUMBER)
end

local function correct(limits, sign, charged_us)
  local current = read(limits)
  for index, limit in ipairs(limits) do
    local meter, change = current[index], sign * limit[5]
    if change < 0 then
      meters.give_back(meter, -change, charged_us)
    else
      meters.add(meter, math.min(change, math.max(0, MAX_NUMBER - meters.used(meter))))
    end
  end
  write(limits, current)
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
  local current = read(limits)
  if receipt then return describe(DONE, receipt.number, limits, current) end
  local delay_us, refused = until_all_fit(limits, current)
  if refused then return refused end
  local head, wake_us = line.head(), delay_us
  if head and head ~= id then
    wake_us = line.until_head_lapses()
  elseif delay_us == 0 then
    for index, limit in ipairs(limits) do meters.add(current[index], limit[5]) end
    write(limits, current)
    receipts.remember(id, now)
    if head then
      line.drop(head)
      line.hint_head()
    end
    return describe(DONE, now, limits, current)
  end
  return max_waiters > 0 and line.sit(id, owner, max_waiters)
    or describe(WAIT, delay_us, limits, current, wake_us)
end

function rate.rate_refund(_, limits)
  local receipt = receipts.void(id)
  local was_head = line.head() == id
  line.drop(id)
  if receipt then
    correct(limits, -1, receipt.number)
  elseif was_head then
    line.hint_head()
  end
  return 0
end

function rate.rate_settle(_, limits, charged_us)
  local receipt, stale = receipts.recall(id)
  if stale then return stale end
  if not receipt then
    correct(limits, 1, charged_us)
    receipts.remember(id)
  end
  return describe(DONE, 0, limits, read(limits))
end

function rate.rate_peek(limits)
  local current = read(limits)
  local delay_us, refused = until_all_fit(limits, current)
  if refused then return refused end
  return describe((line.head() or delay_us > 0) and WAIT or DONE, delay_us, limits, current)
end

function rate.rate_reset()
  local receipt, stale = receipts.recall(id)
  if stale then return stale end
  if not receipt then
    for _, meter_id in ipairs(row('meters') or {}) do meters.drop(meter_id) end
    put('meters', false)
    receipts.remember(id)
    line.hint_head()
    if line.length() == 0 then retire() end
  end
  return 0
end

return finish(rate[tag](unpack(command, 3)), tag == 'rate_charge')
