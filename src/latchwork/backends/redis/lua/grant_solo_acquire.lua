-- A short cut for a name that is free. The hold goes into the one field 'solo', and grant.lua moves
-- it in with the others if anything but its release comes next. Long leases take the long way, where
-- a release shortens the key's life.
if tag == 'grant_acquire' and command[5] <= RECEIPT_US and command[6] <= command[7] then
  local found = call('HMGET', key, 'latchwork', 'state', 'solo', string.sub(id, 1, LANE_LENGTH))
  local header, state, receipt = found[1], found[2], found[4]
  local token, expires_at
  if not header then
    if call('EXISTS', key) == 0 then token, expires_at = now, 0 end
  elseif state and #state == 8 and not found[3] and string.sub(header, 9) == SIGNATURE
      and not (receipt and string.sub(receipt, 1, ID_LENGTH) >= id) then
    token, expires_at = struct.unpack('>d', state) + 1, struct.unpack('>d', header)
    if token < now then token = now end
  end
  if token then
    local ends_at = now + command[5]
    local solo = struct.pack('>c0dddc0', id, ends_at, token, command[6], command[4])
    if ends_at + RECEIPT_US <= expires_at then
      call('HSET', key, 'state', struct.pack('>d', token), 'solo', solo)
    else
      local life_us = command[5] + RECEIPT_US + EXPIRY_SLACK_US
      call('HSET', key, 'state', struct.pack('>d', token), 'solo', solo,
        'latchwork', struct.pack('>dc0', now + life_us, SIGNATURE))
      call('PEXPIRE', key, math.ceil(life_us / 1000))
    end
    return token
  end
end
