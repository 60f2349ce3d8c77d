-- Short cuts for one item in a quiet queue that is all one run (see queue_items.lua), with no claim
-- but the caller's own.
local is_put, is_take, is_ack = tag == 'queue_put', tag == 'queue_take', tag == 'queue_acknowledge'
if is_put and #ARGV == 2 and command[4] + command[5] + command[6] == 0
    or is_take and command[4] == 0 and not command[5] and command[6] == 1 or is_ack then
  local found, values = if_quiet('queue', 'putters', '.items', '.dead', '.claims')
  if (values == '' or values == '2') and not found[6] and not found[7] then
    local first, last, order, latest, claimed, bodies = struct.unpack('>dddddd', found[5])
    local reply, kept, fields = nil, '', nil
    if is_ack then
      local claim = found[9] == '1' and call('HMGET', key, '.claim:' .. id, '.claims#1')
      if claim and claim[1] and claimed == 1 and cmsgpack.unpack(claim[2])[1] > now then
        local item_id = cmsgpack.unpack(claim[1]).item_id
        call('HDEL', key, '.m' .. item_id, '.v' .. item_id, '.claim:' .. id, '.claims', '.claims#1',
          '.claims@' .. id)
        reply, claimed, bodies, fields = 0, 0, bodies - 1, {}
      end
    elseif found[9] then -- The claims may have to be tidied.
    elseif is_put then
      local most = command[7] > 0 and command[7] or command[8]
      if last - first < most and (tonumber(found[8]) or 0) < command[8] then
        local item_id = string.format('%d', last)
        reply, last, order, bodies = 0, last + 1, order + 1, bodies + 1
        if now > latest then latest = now end
        fields = {'.m' .. item_id, struct.pack('>dddBB', latest, order, 0, 0, 0),
                  '.v' .. item_id, ARGV[2]}
      end
    elseif first < last then
      local item_id = string.format('%d', first)
      local place, data = unpack(call('HMGET', key, '.m' .. item_id, '.v' .. item_id))
      first = first + 1
      if command[7] == 0 then
        call('HDEL', key, '.m' .. item_id, '.v' .. item_id)
        reply, bodies = {data, 0}, bodies - 1
        kept, fields = '2', {lane .. '+1', place, lane .. '+2', data}
      else
        order = order + 1
        call('HDEL', key, '') -- As in `finish`, for when Redis is out of memory.
        call('HSET', key, 'queue', struct.pack('>dddddd', first, last, order, latest, 1, bodies),
          '.claim:' .. id,
          cmsgpack.pack({owner = command[9], item_id = item_id, max_attempts = command[8]}),
          '.claims', '1', '.claims#1', cmsgpack.pack({now + command[7], order, id}),
          '.claims@' .. id, '1')
        return {data, 1}
      end
    end
    if reply then
      local was_empty = is_put and bodies == 1
      if was_empty or bodies == 0 then
        fields[#fields + 1] = 'latchwork'
        fields[#fields + 1] = struct.pack('>dc0',
          was_empty and math.huge or now + RECEIPT_US + EXPIRY_SLACK_US, SIGNATURE)
      end
      call('HSET', key, 'queue', struct.pack('>dddddd', first, last, order, latest, claimed, bodies),
        lane, struct.pack('>c0dBdc0', id, now + RECEIPT_US, is_ack and 1 or 0, 0, kept),
        unpack(fields))
      if values ~= kept and kept == '' then call('HDEL', key, lane .. '+1', lane .. '+2') end
      if was_empty then
        call('PERSIST', key)
      elseif bodies == 0 then
        call('PEXPIRE', key, (RECEIPT_US + EXPIRY_SLACK_US) / 1000)
      end
      return reply
    end
  end
end
