-- The twin of engine/kernels/signal.py. The timetable 'wakeups' has the signals that are still to be
-- collected, 'order' breaks its ties, and 'wakeup:ID' is 1 for one that passes on, or else 0.
local foreign = open('line', 'wakeups', 'order')
if foreign then return foreign end

local function signal_next(passes_on)
  local waiter = line.head()
  if waiter then
    put('wakeup:' .. waiter, passes_on)
    timetable.add('wakeups', waiter, line.drop(waiter).at)
    hints[#hints + 1] = waiter
  end
  return waiter
end

-- Gives whether it passes on, or nil if there is none.
local function drop_wakeup(waiter)
  local passes_on = tonumber(get('wakeup:' .. waiter))
  if passes_on then
    put('wakeup:' .. waiter, false)
    timetable.drop('wakeups', waiter)
  end
  return passes_on
end

local function tidy()
  while timetable.first_due('wakeups') do
    if drop_wakeup(timetable.first_due('wakeups')) == 1 then signal_next(1) end
  end
  line.head()
end

local signal = {}

function signal.signal_enlist(_, owner, max_waiters)
  local receipt, stale = receipts.recall(id)
  if stale then return stale end
  tidy()
  return not receipt and not get('wakeup:' .. id) and line.sit(id, owner, max_waiters) or 0
end

function signal.signal_collect()
  tidy()
  if line.seat(id) then
    line.sit(id)
    return {WAIT, 0, {}, {}, timetable.until_first('wakeups')}
  end
  local passes_on = drop_wakeup(id)
  if passes_on then receipts.leave_for(id, passes_on) end
  return 0
end

function signal.signal_leave()
  local receipt = receipts.void(id)
  line.drop(id)
  if drop_wakeup(id) == 1 or receipt and receipt.number > 0 then signal_next(1) end
  tidy()
  return 0
end

function signal.signal_notify(_, count)
  local receipt, stale = receipts.recall(id)
  if stale or receipt then return stale or receipt.number end
  tidy()
  local woken = 0
  while (count == 0 or woken < count) and signal_next(count > 0 and 1 or 0) do woken = woken + 1 end
  return answer(woken)
end

return finish(signal[tag](unpack(command, 3)), tag == 'signal_enlist')
