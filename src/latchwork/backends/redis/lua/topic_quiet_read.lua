-- A short cut for a reader that lacks only the latest message of a quiet topic. It needs no clock.
if tag == 'topic_read' and command[4] == 0 then
  local known_epoch, position = command[5], command[6]
  local header, life, waiters, log =
    unpack(call('HMGET', key, 'latchwork', 'life', 'line', 'log'))
  if log and header and not life and not waiters and string.sub(header, 9) == SIGNATURE then
    local epoch, first, last = struct.unpack('>ddd', log)
    if epoch == known_epoch and position == last - 1 and position >= first then
      return {DONE, position, {epoch}, {call('HGET', key, string.format('.%d', position))}}
    end
  end
end
