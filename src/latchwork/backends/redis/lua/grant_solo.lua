-- Short cuts for a name that is free. The hold goes into the one field 'solo', and grant.lua moves
-- it in with the others if anything but its renewal or release comes next. Long leases take the long
-- way, where a release shortens the key's life.
local answer, ends_at, last_token, solo, expires_at
if tag == 'grant_acquire' then
  local owner, lease_us, weight, permits = fourth, fifth, sixth, seventh
  if lease_us <= RECEIPT_US and weight <= permits then
    local found = call('HMGET', key, 'latchwork', 'state', 'solo', string.sub(id, 1, LANE_LENGTH))
    local header, state, receipt = found[1], found[2], found[4]
    if not header then
      if call('EXISTS', key) == 0 then answer, expires_at = now, 0 end
    elseif state and #state == 8 and not found[3] and string.sub(header, 9) == SIGNATURE
        and not (receipt and string.sub(receipt, 1, ID_LENGTH) >= id) then
      answer, expires_at = struct.unpack('>d', state) + 1, struct.unpack('>d', header)
      if answer < now then answer = now end
    end
    if answer then
      ends_at = now + lease_us
      local numbers = struct.pack('>ddd', ends_at, answer, weight)
      last_token, solo = string.sub(numbers, 9, 16), id .. numbers .. owner
    end
  end
elseif tag == 'grant_renew' and fourth <= RECEIPT_US then
  local lease_us, token = fourth, fifth
  local header, state, held = unpack(call('HMGET', key, 'latchwork', 'state', 'solo'))
  local at = held and string.sub(held, 1, ID_LENGTH) == id and struct.unpack('>d', held, ID_LENGTH + 1)
  if at and at > now then
    answer, ends_at, expires_at = 0, math.max(at, now + lease_us), struct.unpack('>d', header)
    last_token = token > struct.unpack('>d', state) and struct.pack('>d', token) or state
    solo = id .. struct.pack('>d', ends_at) .. string.sub(held, ID_LENGTH + 9)
    call('HDEL', key, '') -- As in store.lua, for when Redis is out of memory.
  end
end
if solo then
  if ends_at + RECEIPT_US <= expires_at then
    call('HSET', key, 'state', last_token, 'solo', solo)
  else
    expires_at = ends_at + RECEIPT_US + EXPIRY_SLACK_US
    call('HSET', key, 'state', last_token, 'solo', solo,
      'latchwork', struct.pack('>dc0', expires_at, SIGNATURE))
    call('PEXPIRE', key, math.ceil((expires_at - now) / 1000))
  end
  return answer
end
