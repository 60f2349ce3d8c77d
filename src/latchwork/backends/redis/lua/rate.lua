-- The twin of engine/kernels/rate.py.
local foreign = open('line', 'meters')
if foreign then return foreign end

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
