-- A fast path for a reader that lacks only the latest message of a topic. It needs no clock.
--
-- From start.lua: call, key
-- From command.lua: command, tag

if tag == 'topic_read' and command[ReadTopic.ttl_us] == 0 then
  local known_epoch, position = command[ReadTopic.epoch], command[ReadTopic.position]
  local header, life, waiters, log =
    unpack(call('HMGET', key, 'latchwork', 'life', 'line', 'log'))
  if log and header and not life and not waiters and string.sub(header, 9) == SIGNATURE then
    local epoch, first, last = struct.unpack('>ddd', log)
    if epoch == known_epoch and position == last - 1 and position >= first then
      return {DONE, position, {epoch}, {call('HGET', key, string.format('.%d', position))}}
    end
  end
end
