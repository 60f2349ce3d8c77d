-- A fast path for reading an atomic that has no idle time and no waiters. It needs no clock.
--
-- From start.lua: call, key
-- From command.lua: command, tag

if tag == 'cell_read' and command[ReadCell.ttl_us] == 0 and #ARGV <= 2 then
  local header, life, waiters, cell, data =
    unpack(call('HMGET', key, 'latchwork', 'life', 'line', 'cell', 'data'))
  if data and data ~= '' and header and not life and not waiters
      and string.sub(header, 9) == SIGNATURE and string.sub(cell, 17) == command[ReadCell.shape] then
    return {data, (struct.unpack('>d', cell))}
  end
end
