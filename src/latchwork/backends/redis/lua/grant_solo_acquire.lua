-- A short cut for a name that is free. The hold goes into the one field 'solo', and grant.lua moves
-- it in with the others if anything but its release comes next. Long leases take the long way, where
-- a release shortens the key's life.
if tag == 'grant_acquire' and lease_us <= RECEIPT_US and weight <= permits then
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
    local numbers = struct.pack('>ddd', now + lease_us, token, weight)
    local last_token, solo = string.sub(numbers, 9, 16), id .. numbers .. owner
    if now + lease_us + RECEIPT_US <= expires_at then
      call('HSET', key, 'state', last_token, 'solo', solo)
    else
      local life_us = lease_us + RECEIPT_US + EXPIRY_SLACK_US
      call('HSET', key, 'state', last_token, 'solo', solo,
        'latchwork', struct.pack('>dc0', now + life_us, SIGNATURE))
      call('PEXPIRE', key, math.ceil(life_us / 1000))
    end
    return token
  end
end
