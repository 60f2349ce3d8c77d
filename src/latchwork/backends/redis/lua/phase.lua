-- The twin of engine/kernels/phase.py. The rows are 'tally' and 'party:ID'. The timetable 'parties'
-- has the ends of the leases, and 'order' breaks its ties.
--
-- From command.lua: command, id, tag
-- From clock.lua: now
-- From store.lua: finish, get, keep_until, open, put, refusal, row
-- From dedup.lua: dedup
-- From wait_queue.lua: wait_queue
-- From timetable.lua: timetable
-- From persistent.lua: persistent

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
    wait_queue.wake_and_empty()
  end
  put('tally', tally)
  if tally.registered > 0 then persistent.drop_life() else persistent.touch(true, DEDUP_US) end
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
  if persistent.has_expired() then put('tally', false) end
  while timetable.first_due('parties') do remove(timetable.first_due('parties')) end
  wait_queue.head()
end

local phase = {}

function phase.phase_register(_, owner, lease_us, parties)
  local _, stale = dedup.recall(id)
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
  local record, stale = dedup.recall(id)
  if stale then return stale end
  tidy()
  local current = read().phase
  if record then return {DONE, record.number, {current}} end
  local party = row('party:' .. party_id)
  if not party then return {NO} end
  local arrived = party.phase == current and party.arrived or 0
  if arrived == party.count then
    return refusal(INVALID, string.format('this party has already arrived at phase %d', current))
  end
  party.phase, party.arrived = current, arrived + 1
  put('party:' .. party_id, party)
  count(0, 1)
  dedup.remember(id, current)
  return {DONE, current, {read().phase}}
end

function phase.phase_deregister()
  dedup.void(id)
  wait_queue.drop(id)
  tidy()
  return remove(id) and 0 or {NO}
end

function phase.phase_renew(_, lease_us)
  tidy()
  return timetable.prolong('parties', id, lease_us) and 0 or {NO}
end

function phase.phase_watch(_, seen, owner, max_waiters)
  local _, stale = dedup.recall(id)
  if stale then return stale end
  tidy()
  return read().phase > seen and read().phase
    or max_waiters > 0 and wait_queue.join(id, owner, max_waiters)
    or {WAIT, 0, {}, {}, timetable.until_first('parties')}
end

function phase.phase_inspect()
  tidy()
  return {DONE, read().phase, {read().registered, read().arrived}}
end

local reply, grows = phase[tag](unpack(command, 3)), tag == 'phase_register'
if get('parties') then return finish(reply, grows) end
return persistent.finish(reply, grows, get('life'))
