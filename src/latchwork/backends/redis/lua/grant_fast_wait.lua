-- A fast path for a waiter that only keeps its place, as each in a long wait queue does once a second.
-- grant_fast.lua has read `expires_at` if the key is ours and the request is not stale.
--
-- From start.lua: call, key, try
-- From clock.lua: now
-- From grant_fast.lua: expires_at
-- From command.lua: command, id, tag

if tag == 'grant_acquire' and command[Acquire.max_waiters] > 0
    and now + WAITER_US + DEDUP_US <= (expires_at or 0) then
  local waiter, ends, first, state, own_hold =
    unpack(call('HMGET', key, 'seat:' .. id, 'line', 'holds#1', 'state', 'hold:' .. id))
  if waiter and first and not own_hold then
    waiter, ends, first = cmsgpack.unpack(waiter), cmsgpack.unpack(ends), cmsgpack.unpack(first)
    local head, holder = unpack(call('HMGET', key, 'seat:' .. ends.first, 'hold:' .. first[Timed.id]))
    local used, lease_ends_at = struct.unpack('>d', state, 9), first[Timed.at]
    head = ends.first == id and waiter or cmsgpack.unpack(head)
    if lease_ends_at > now and head.at > now then -- Only time could have let the head in.
      waiter.at = now + WAITER_US
      local wake_us = math.min(lease_ends_at, head.at) - now
      if type(try('HSET', key, 'seat:' .. id, cmsgpack.pack(waiter))) == 'number' then
        return {WAIT, 0, {used, ends.length}, {cmsgpack.unpack(holder).owner}, wake_us}
      end
    end
  end
end
