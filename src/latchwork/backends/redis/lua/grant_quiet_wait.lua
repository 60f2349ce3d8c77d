-- A short cut for a waiter that only keeps its seat, as each in a long line does once a second.
-- grant_quiet.lua has read `expires_at` if the key is ours and the request is not stale.
if tag == 'grant_acquire' and command[8] > 0 and now + SEAT_US + RECEIPT_US <= (expires_at or 0) then
  local seat, ends, first, state = unpack(call('HMGET', key, 'seat:' .. id, 'line', 'holds#1', 'state'))
  if seat and first then
    seat, ends, first = cmsgpack.unpack(seat), cmsgpack.unpack(ends), cmsgpack.unpack(first)
    local head, holder = unpack(call('HMGET', key, 'seat:' .. ends.first, 'hold:' .. first[3]))
    local used, lease_ends_at = struct.unpack('>d', state, 9), first[1]
    head = ends.first == id and seat or cmsgpack.unpack(head)
    if lease_ends_at > now and head.at > now then -- Only time could have let the head in.
      seat.at = now + SEAT_US
      local wake_us = math.min(lease_ends_at, head.at) - now
      if type(try('HSET', key, 'seat:' .. id, cmsgpack.pack(seat))) == 'number' then
        return {WAIT, 0, {used, ends.length}, {cmsgpack.unpack(holder).owner}, wake_us}
      end
    end
  end
end
