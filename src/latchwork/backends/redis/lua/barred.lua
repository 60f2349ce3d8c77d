-- Runs in place of a command that the client will not let this server decide: see admission.py.
-- A waiter still keeps its place in the wait queue, however long it is put off.
local header = redis.pcall('HGET', key, 'latchwork')
if type(id) == 'string' and type(header) == 'string' and string.sub(header, 9, 8 + #FORMAT) == FORMAT then
  local seat = call('HGET', key, 'seat:' .. id)
  if seat then
    seat = cmsgpack.unpack(seat)
    seat.at = math.max(seat.at, now + SEAT_US)
    redis.pcall('HSET', key, 'seat:' .. id, cmsgpack.pack(seat))
  end
end
return redis.error_reply('BARRED ' .. tag)
