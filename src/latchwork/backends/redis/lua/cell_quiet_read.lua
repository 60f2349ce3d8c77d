-- A short cut for reading an atomic that has no idle time and no waiters. It needs no clock.
if tag == 'cell_read' and command[4] == 0 and #ARGV <= 2 then
  local header, life, waiters, cell, data =
    unpack(call('HMGET', key, 'latchwork', 'life', 'line', 'cell', 'data'))
  if data and data ~= '' and header and not life and not waiters
      and string.sub(header, 9) == SIGNATURE and string.sub(cell, 17) == command[3] then
    return {data, (struct.unpack('>d', cell))}
  end
end
