-- The twin of engine/kernels/topic.py. 'log' has the epoch, the first position, the end and whether
-- the topic is deleted. The message at position N is in '.N'.
local foreign = open('log', 'life', 'line', 'lanes', lane)
if foreign then return foreign end

local epoch, first, last, deleted
if get('log') then epoch, first, last, deleted = struct.unpack('>dddB', get('log')) end

local function save()
  put('log', struct.pack('>dddB', epoch, first, last, deleted))
end

local function revive()
  if not epoch then epoch, first, last, deleted = now, 0, 0, 1 end
  if deleted == 1 then
    deleted = 0
    save()
    lasting.drop_life()
  end
end

local function trim(new_first)
  while first < new_first do
    put(string.format('.%d', first), false)
    first = first + 1
  end
  save()
end

local function tidy()
  if lasting.has_expired() then
    lasting.wipe()
    put('log', false)
    epoch = nil
  end
  line.head()
end

-- As `_first_to_keep` in topic.py. Gives nothing if there is room, or if none can be made.
local function first_when_full(size)
  if not epoch or first == last or type(try('HSET', key, 'log', get('log'))) == 'number' then return end
  local allowance = math.max(0, room_within(1 / 2))
  for position = first, last - 1 do
    size = size - #get(string.format('.%d', position)) - VALUE_OVERHEAD_BYTES
    if size <= allowance then return position + 1 end
  end
end

local topic, grows = {}, false

function topic.topic_publish(_, ttl_us, retain)
  if #ARGV > 2 then return refusal(INVALID, NOT_ONE_VALUE) end
  local receipt, stale = receipts.recall(id)
  if stale or receipt then return stale or receipt.number end
  tidy()
  local new_first = first_when_full(#ARGV[2] + VALUE_OVERHEAD_BYTES)
  grows = not new_first and 'data'
  revive()
  put(string.format('.%d', last), ARGV[2])
  last = last + 1
  trim(math.max(new_first or 0, last - retain))
  lasting.touch(true, ttl_us)
  line.wake_all()
  return answer(last - 1)
end

function topic.topic_read(_, ttl_us, known_epoch, position, most, owner, max_waiters)
  tidy()
  if not epoch or known_epoch == 0 then revive() end
  lasting.touch(true, deleted == 1 and 0 or ttl_us)
  if known_epoch == 0 then return {DONE, last, {epoch}} end
  if known_epoch == epoch and position == last then
    return max_waiters > 0 and line.sit(id, owner, max_waiters) or {WAIT}
  end
  local start = known_epoch == epoch and math.min(math.max(position, first), last) or first
  local values, size = {}, 0
  for next_position = start, math.min(last, start + most) - 1 do
    values[#values + 1] = get(string.format('.%d', next_position))
    size = size + #values[#values] + VALUE_OVERHEAD_BYTES
    if size > READ_BYTES then break end
  end
  return {DONE, start, {epoch}, values}
end

function topic.topic_leave()
  line.drop(id)
  return 0
end

function topic.topic_delete()
  local receipt, stale = receipts.recall(id)
  if stale or receipt then return stale or receipt.number end
  tidy()
  if not epoch or deleted == 1 then return answer(0) end
  lasting.wipe()
  deleted, first = 1, last
  save()
  lasting.touch(true, RECEIPT_US)
  return answer(1)
end

local reply = topic[tag](unpack(command, 3))
return lasting.finish(reply, grows, epoch)
