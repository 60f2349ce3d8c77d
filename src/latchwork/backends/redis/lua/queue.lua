-- The twin of engine/kernels/queue.py. Each claim is a row '.claim:ID', and the timetable '.claims'
-- has the ends of their leases.
--
-- Fast paths: queue_fast.lua
-- From command.lua: command, id, tag
-- From clock.lua: now
-- From store.lua: get, put, refusal, row, soonest, wake_ups
-- From dedup.lua: answer, dedup
-- From wait_queue.lua: wait_queue
-- From timetable.lua: timetable
-- From persistent.lua: persistent
-- From queue_items.lua: bodies, claimed, items, latest, next_order

local PLACE_BYTES = 26

local function add_claim(claim_id, at, claim)
  put('.claim:' .. claim_id, claim)
  timetable.put('.claims', claim_id, at, next_order())
end

local function drop_claim(claim_id)
  local claim = get('.claims') and row('.claim:' .. claim_id)
  if claim then
    put('.claim:' .. claim_id, false)
    timetable.drop('.claims', claim_id)
    if claim.max_attempts > 0 then claimed = claimed - 1 end
  end
  return claim
end

local function fail(item, max_attempts, delay_us)
  item.attempts = item.attempts + 1
  if item.dead == 1 and delay_us == 0 or item.dead == 0 and item.attempts >= max_attempts then
    item.dead, item.delayed, item.at, item.order = 1, 0, now, next_order()
  elseif delay_us > 0 then
    item.delayed, item.at = 1, now + delay_us
  end
end

local function serve_takers()
  while wait_queue.head() do
    local taker, item_id = wait_queue.head(), items.pop_due(false)
    if not item_id then return end
    local waiter = wait_queue.drop(taker)
    add_claim(taker, waiter.at, {owner = waiter.owner, item_id = item_id, max_attempts = 0})
    wake_ups[#wake_ups + 1] = taker
  end
end

local function tidy()
  if persistent.has_expired() then items.wipe() end
  while timetable.first_due('.claims') do
    local claim = drop_claim(timetable.first_due('.claims'))
    local item = items.read(claim.item_id)
    if claim.max_attempts > 0 then fail(item, claim.max_attempts, 0) end
    items.enqueue(claim.item_id, item)
  end
  serve_takers()
  wait_queue.head('putters')
end

local function until_next()
  local _, item = items.first(false)
  return soonest(item and math.max(1, item.at - now) or 0, timetable.until_first('.claims'))
end

local function uncollected()
  local claim_id = timetable.first('.claims')
  local claim = claim_id and row('.claim:' .. claim_id)
  local item = claim and claim.max_attempts == 0 and items.read(claim.item_id)
  if item and item.delayed == 1 then return claim_id, item.at + WAITER_US / GRACES_PER_WAITER - now end
  return nil, 0
end

local function take_over()
  local claim_id, grace_us = uncollected()
  if not claim_id or grace_us > 0 then return nil end
  wait_queue.drop(id)
  return drop_claim(claim_id).item_id
end

local function until_turn()
  local _, grace_us = uncollected()
  if (wait_queue.head() or id) == id then return soonest(until_next(), grace_us) end
  if wait_queue.length() > MOST_STANDING_IN then return wait_queue.until_head_lapses() end
  local _, item = items.first(false)
  if item and grace_us == 0 then grace_us = math.max(1, item.at - now) + WAITER_US / GRACES_PER_WAITER end
  return soonest(wait_queue.until_head_lapses(), grace_us)
end

function persistent.last_due()
  local last, size = 0, timetable.size('.items')
  for place = math.floor(size / 2) + 1, size do last = math.max(last, row('.items#' .. place)[Timed.at]) end
  for place = 1, timetable.size('.claims') do
    local entry = row('.claims#' .. place)
    if row('.claim:' .. entry[Timed.id]).max_attempts > 0 then last = math.max(last, entry[Timed.at]) end
  end
  return last
end

local function conclude(ttl_us, busy_until, has_room)
  serve_takers()
  if get('line') and until_next() > 0 and until_next() < REFRESH_US then wait_queue.wake_head() end
  if has_room then wait_queue.wake_head('putters') end
  persistent.touch(bodies > 0, ttl_us, busy_until)
end

local queue = {}

function queue.queue_put(_, ttl_us, delay_us, at_us, capacity, max_items, owner, max_waiters)
  if delay_us > 0 and at_us > 0 then return refusal(INVALID, DELAY_AND_TIME) end
  if capacity == 0 and max_items == 0 then return refusal(INVALID, NO_BOUND) end
  if capacity > 0 and capacity < #ARGV - 1 then return refusal(INVALID, ABOVE_CAPACITY) end
  local record, stale = dedup.recall(id)
  if stale or record then return stale or 0 end
  tidy()
  local total, dead = items.waiting() + timetable.size('.claims') + #ARGV - 1, timetable.size('.dead')
  if dead >= math.max(max_items, capacity) then
    return refusal(FULL, string.format('it has %d dead letters (max_queue_items)', dead))
  elseif capacity == 0 and total > max_items then
    return refusal(FULL, string.format('it may hold %d items (max_queue_items)', max_items))
  elseif capacity > 0 and (total > capacity or (wait_queue.head('putters') or id) ~= id) then
    return max_waiters > 0 and wait_queue.join(id, owner, max_waiters, nil, nil, nil, 'putters')
      or {WAIT, 0, {}, {}, wait_queue.until_head_lapses('putters')}
  end
  local item = {at = at_us > 0 and at_us or now + delay_us, attempts = 0, delayed = 1, dead = 0}
  if item.at == now then
    latest = math.max(now, latest)
    item.at, item.delayed = latest, 0
  end
  items.add_all(item)
  dedup.remember(id)
  conclude(ttl_us, item.at, wait_queue.drop(id, 'putters') and total < capacity)
  return 0
end

function queue.queue_leave()
  if dedup.find(id) then return {NO} end
  dedup.void(id)
  local was_head = wait_queue.head('putters') == id
  wait_queue.drop(id, 'putters')
  if was_head then wait_queue.wake_head('putters') end
  return 0
end

function queue.queue_take(_, ttl_us, dead, most, lease_us, max_attempts, owner, max_waiters)
  if lease_us > 0 and most > 1 then return refusal(INVALID, CLAIM_OF_SEVERAL) end
  local record, stale = dedup.recall(id)
  if stale or record then return stale or {DONE, 0, {}, dedup.values(record, 2)} end
  tidy()
  local claim = drop_claim(id)
  local item_id = claim and claim.item_id or items.pop_due(dead)
  if not item_id and dead then
    return {WAIT, 0, {}, {}, soonest(timetable.until_first('.dead'), timetable.until_first('.claims'))}
  end
  item_id = item_id or take_over()
  if not item_id then
    return max_waiters > 0 and wait_queue.join(id, owner, max_waiters) or {WAIT, 0, {}, {}, until_turn()}
  end
  if lease_us > 0 then
    add_claim(id, now + lease_us, {owner = owner, item_id = item_id, max_attempts = max_attempts})
    claimed = claimed + 1
    conclude(ttl_us, now + lease_us)
    return {DONE, items.read(item_id).attempts + 1, {}, {get('.v' .. item_id)}}
  end
  local places, values, kept, size = {}, {}, {false}, 0
  while item_id do
    local count, data = #values + 1, get('.v' .. item_id)
    places[count], values[count], kept[count + 1] = get('.m' .. item_id), data, data
    size = size + #data + VALUE_OVERHEAD_BYTES
    items.drop_body(item_id)
    item_id = count < most and size <= MAX_BATCH_BYTES / 2 and items.pop_due(dead)
  end
  kept[1] = table.concat(places)
  dedup.remember(id, 0, kept)
  conclude(ttl_us, 0, true)
  return {DONE, 0, {}, values}
end

function queue.queue_give_back(_, blamed, max_attempts, delay_us)
  local _, kept = dedup.void(id)
  wait_queue.drop(id)
  tidy()
  local claim, taken = drop_claim(id), {}
  if claim then
    taken[1] = {id = claim.item_id, item = items.read(claim.item_id)}
  else
    for number = 1, kept and #kept - 1 or 0 do
      local item = items.unpack(kept[1], (number - 1) * PLACE_BYTES + 1)
      taken[number] = {id = items.add_body(kept[number + 1]), item = item}
    end
  end
  for number, entry in ipairs(taken) do
    if number == blamed then fail(entry.item, max_attempts, delay_us) end
    items.enqueue(entry.id, entry.item)
  end
  conclude(0, now + delay_us, blamed > 0)
  return #taken > 0 and 0 or {NO}
end

function queue.queue_acknowledge()
  dedup.void(id)
  tidy()
  local claim = drop_claim(id)
  if not claim then return {NO} end
  items.drop_body(claim.item_id)
  conclude(0, 0, true)
  return 0
end

function queue.queue_renew(_, lease_us)
  tidy()
  local ends_at = timetable.prolong('.claims', id, lease_us)
  if not ends_at then return {NO} end
  persistent.touch(true, 0, ends_at)
  return 0
end

function queue.queue_inspect(ttl_us, dead, peeks)
  tidy()
  persistent.touch(bodies > 0, ttl_us)
  local item_id = peeks and items.first_due(dead)
  local waiting = items.waiting() + timetable.size('.claims') - claimed
  return {DONE, 0, {waiting, claimed, timetable.size('.dead')}, {item_id and get('.v' .. item_id) or nil}}
end

function queue.queue_delete(_, dead)
  local record, stale = dedup.recall(id)
  if stale or record then return stale or record.number end
  tidy()
  local existed = (dead and timetable.size('.dead') or bodies) > 0
  if dead and timetable.size('.dead') < bodies then items.drop_dead() else items.wipe() end
  conclude(0, 0, true)
  return answer(existed and 1 or 0)
end

local reply = queue[tag](unpack(command, 3))
items.save()
return persistent.finish(reply, tag == 'queue_put' and 'data', bodies > 0)
