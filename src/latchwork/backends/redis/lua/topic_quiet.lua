-- A short cut for publishing to a quiet topic.
if tag == 'topic_publish' and command[4] == 0 and #ARGV == 2 then
  local found = if_quiet('log')
  if found then
    local epoch, first, last = struct.unpack('>ddd', found[5])
    local kept = last - first
    if kept <= command[5] and type(try('HSET', key, string.format('.%d', last), ARGV[2],
        'log', struct.pack('>dddB', epoch, kept == command[5] and first + 1 or first, last + 1, 0),
        lane, struct.pack('>c0dBd', id, now + RECEIPT_US, 0, last))) == 'number' then
      if kept == command[5] then call('HDEL', key, string.format('.%d', first)) end
      return last
    end
  end
end
