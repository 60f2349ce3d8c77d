-- The twin of engine/kernels/rate.py.
--
-- Fast paths: rate_fast.lua
-- From clock.lua: now
-- From meter_rules.lua: meter_id_of
-- From command.lua: command, id, tag
-- From store.lua: finish, open, put, refusal, retire, row
-- From dedup.lua: dedup
-- From wait_queue.lua: wait_queue
-- From meters.lua: meters
-- From rate_changes.lua: apply, read, write
-- From rate_wait_queue.lua: join, until_served

local foreign = open('line', 'meters')
if foreign then return foreign end

-- Gives the delay, or nil and a refusal.
local function until_all_fit(limits, current, changes)
  if changes and changes.is_unclear then return nil, refusal(WRONG_KIND, UNCLEAR_RENAME) end
  local delay_us = 0
  for index, limit in ipairs(limits) do
    if limit[Limit.cost] < 0 or limit[Limit.cost] > meters.size_of(limit) then
      return nil, refusal(INVALID, 'the cost can never fit')
    end
    delay_us = math.max(delay_us, meters.until_fits(current[index], limit, limit[Limit.cost]))
  end
  return math.min(delay_us, MAX_NUMBER)
end

local function correct(limits, charged_us)
  local current, changes = read(limits)
  for index, limit in ipairs(limits) do apply(current[index], limit[Limit.cost], charged_us) end
  write(limits, current, changes, charged_us)
  wait_queue.wake_head()
end

local function describe(status, number, limits, current, wake_us)
  local numbers = {}
  for index, limit in ipairs(limits) do
    local meter = current[index]
    numbers[index * 2 - 1] = math.max(0, meters.size_of(limit) - meters.used(meter))
    numbers[index * 2] = math.min(meters.until_idle(meter), MAX_NUMBER)
  end
  return {status, number, numbers, {}, wake_us}
end

-- Gives a refusal if two of the limits share a meter.
local function check_distinct(limits)
  local is_stated = {}
  for _, limit in ipairs(limits) do
    local meter_id = meter_id_of(limit)
    if is_stated[meter_id] then return refusal(INVALID, LIMIT_STATED_TWICE) end
    is_stated[meter_id] = true
  end
end

local rate = {}

function rate.rate_charge(_, limits, owner, max_waiters)
  local record, stale = dedup.recall(id)
  if stale then return stale end
  local current, changes = read(limits)
  if record then return describe(DONE, record.number, limits, current) end
  local delay_us, refused = until_all_fit(limits, current, changes)
  if refused then return refused end
  local head, wake_us = wait_queue.head(), delay_us
  if head and head ~= id then
    wake_us = wait_queue.until_head_lapses()
  elseif delay_us == 0 then
    for index, limit in ipairs(limits) do meters.add(current[index], limit[Limit.cost]) end
    write(limits, current, changes, now)
    dedup.remember(id, now)
    if head then
      wait_queue.drop(head)
      wait_queue.wake_head()
    end
    return describe(DONE, now, limits, current)
  end
  refused = max_waiters > 0 and join(limits, owner, max_waiters)
  if refused then return refused end
  local waiters = wait_queue.length()
  if waiters > 0 and wait_queue.waiter(id) then waiters = waiters - 1 end
  if waiters > 0 then delay_us = until_served(limits, current, waiters) end
  return describe(WAIT, delay_us, limits, current, wake_us)
end

function rate.rate_refund(_, limits)
  for _, limit in ipairs(limits) do
    if limit[Limit.cost] < 0 then return refusal(INVALID, NEGATIVE_REFUND) end
  end
  local record = dedup.void(id)
  local was_head = wait_queue.head() == id
  wait_queue.drop(id)
  if record then
    for _, limit in ipairs(limits) do limit[Limit.cost] = -limit[Limit.cost] end
    correct(limits, record.number)
  elseif was_head then
    wait_queue.wake_head()
  end
  return 0
end

function rate.rate_settle(_, limits, charged_us)
  local record, stale = dedup.recall(id)
  if stale then return stale end
  if not record then
    correct(limits, charged_us)
    dedup.remember(id)
  end
  return describe(DONE, 0, limits, (read(limits)))
end

function rate.rate_peek(limits)
  local current, changes = read(limits)
  local delay_us, refused = until_all_fit(limits, current, changes)
  if refused then return refused end
  if wait_queue.head() then delay_us = until_served(limits, current, wait_queue.length()) end
  return describe(delay_us > 0 and WAIT or DONE, delay_us, limits, current)
end

function rate.rate_reset()
  local record, stale = dedup.recall(id)
  if stale then return stale end
  if not record then
    for _, meter_id in ipairs(row('meters') or {}) do meters.drop(meter_id) end
    put('meters', false)
    put('former', false)
    dedup.remember(id)
    wait_queue.wake_head()
    if wait_queue.length() == 0 then retire() end
  end
  return 0
end

-- Every command that has limits has them where a Charge does, except the one that has no id.
local stated = command[tag == 'rate_peek' and PeekRate.limits or Charge.limits]
local reply = stated and #stated > 1 and check_distinct(stated) or rate[tag](unpack(command, 3))
-- A refusal that joins no wait queue is given even when Redis is out of memory.
local grows = tag == 'rate_charge' and (reply[Reply.status] == DONE or command[Charge.max_waiters] > 0)
return finish(reply, grows)
