-- The twin of engine/kernels/phase.py. The rows are 'tally' and 'party:ID'. The timetable 'parties'
-- has the ends of the leases, and 'order' breaks its ties.
local foreign = open('tally', 'life', 'parties', 'line')
if foreign then return foreign end

local function read()
  return row('tally') or {phase = 0, registered = 0, arrived = 0}
end

local function count(registered, arrived)
  local tally = read()
  tally.registered, tally.arrived = tally.registered + registered, tally.arrived + arrived
  if tally.arrived == tally.registered then
    tally.phase, tally.arrived = tally.phase + 1, 0
    line.wake_all()
  end
  put('tally', tally)
  if tally.registered > 0 then lasting.drop_life() else lasting.touch(true, RECEIPT_US) end
end

local function remove(party_id)
  local party = row('party:' .. party_id)
  if party then
    put('party:' .. party_id, false)
    timetable.drop('parties', party_id)
    count(-party.count, party.phase == read().phase and -party.arrived or 0)
  end
  return party
end

local function tidy()
  if lasting.has_expired() then put('tally', false) end
  while timetable.first_due('parties') do remove(timetable.first_due('parties')) end
  line.head()
end

local phase = {}

function phase.phase_register(_, owner, lease_us, parties)
  local _, stale = receipts.recall(id)
  if stale then return stale end
  tidy()
  if not timetable.prolong('parties', id, lease_us) then
    if read().registered + parties > MAX_COUNT then return refusal(FULL, 'it has too many parties') end
    put('party:' .. id, {owner = owner, count = parties, phase = read().phase, arrived = 0})
    timetable.add('parties', id, now + lease_us)
    keep_until(now + lease_us)
    count(parties, 0)
  end
  return read().phase
end

function phase.phase_arrive(_, party_id)
  local receipt, stale = receipts.recall(id)
  if stale then return stale end
  tidy()
  local current = read().phase
  if receipt then return {DONE, receipt.number, {current}} end
  local party = row('party:' .. party_id)
  if not party then return {NO} end
  local arrived = party.phase == current and party.arrived or 0
  if arrived == party.count then
    return refusal(INVALID, string.format('this party has already arrived at phase %d', current))
  end
  party.phase, party.arrived = current, arrived + 1
  put('party:' .. party_id, party)
  count(0, 1)
  receipts.remember(id, current)
  return {DONE, current, {read().phase}}
end

function phase.phase_deregister()
  receipts.void(id)
  line.drop(id)
  tidy()
  return remove(id) and 0 or {NO}
end

function phase.phase_renew(_, lease_us)
  tidy()
  return timetable.prolong('parties', id, lease_us) and 0 or {NO}
end

function phase.phase_watch(_, seen, owner, max_waiters)
  local _, stale = receipts.recall(id)
  if stale then return stale end
  tidy()
  return read().phase > seen and read().phase
    or max_waiters > 0 and line.sit(id, owner, max_waiters)
    or {WAIT, 0, {}, {}, timetable.until_first('parties')}
end

function phase.phase_inspect()
  tidy()
  return {DONE, read().phase, {read().registered, read().arrived}}
end

local reply, grows = phase[tag](unpack(command, 3)), tag == 'phase_register'
if get('parties') then return finish(reply, grows) end
return lasting.finish(reply, grows, get('life'))
