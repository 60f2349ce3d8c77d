-- A short cut for a charge that fits, where nobody waits, and either the name is new or the call
-- states all its meters and no others. Anything else goes on to rate.lua. Tables start at the size that
-- one limit needs, since Lua is slow to grow them.
if tag == 'rate_charge' then
  local limits, lane = fourth, string.sub(id, 1, LANE_LENGTH)
  local wanted = {'latchwork', lane, 'line', 'meters', ''}
  for index = 1, #limits do wanted[4 + index] = meter_id_of(limits[index]) end
  local found = call('HMGET', key, unpack(wanted))
  local header, receipt, waiters = found[1], found[2], found[3]
  local is_new = not header and call('EXISTS', key) == 0
  local fits = is_new or header and not waiters and string.sub(header, 9) == SIGNATURE
    and not (receipt and string.sub(receipt, 1, ID_LENGTH) >= id)
    -- MessagePack has an array's length in its first byte, or from sixteen on in its third.
    and found[4] and (#limits < 16 and string.byte(found[4]) == 144 + #limits
      or #limits == 16 and string.sub(found[4], 1, 3) == '\220\0\16')
  local writes, count = {lane, struct.pack('>c0dBd', id, now + RECEIPT_US, 0, now), '', ''}, 2
  local numbers, longest_us = {0, 0}, 0

  for index = 1, fits and #limits or 0 do
    local limit, meter_id, meter = limits[index], wanted[4 + index], found[4 + index]
    local amount, period_us, burst, cost = limit[2], limit[3], limit[4], limit[5]
    local charged, left, idle_us, earlier
    if cost > 0 and (meter or is_new) then
      if burst > 0 then
        charged, left, idle_us, earlier = charge_bucket(meter, meter_id, amount, period_us, burst, cost)
      else
        charged, left, idle_us, earlier = charge_window(meter, meter_id, amount, period_us, cost)
      end
    end
    fits = charged
    if not fits then break end
    writes[count + 1], writes[count + 2], count = meter_id, charged, count + 2
    if earlier then writes[count + 1], writes[count + 2], count = '+' .. meter_id, earlier, count + 2 end
    numbers[2 * index - 1], numbers[2 * index] = left, idle_us
    if idle_us > longest_us then longest_us = idle_us end
  end

  if fits and not receipt then -- As `enlist_lane` in receipts.lua, unless that has lanes to drop.
    local lanes = not is_new and call('HGET', key, 'lanes')
    lanes = lanes and cmsgpack.unpack(lanes) or {first = 1, last = 0, due = now + RECEIPT_US}
    fits, lanes.last = lanes.due > now, lanes.last + 1
    writes[count + 1], writes[count + 2] = 'lanes', cmsgpack.pack(lanes)
    writes[count + 3] = string.format('lane#%d', lanes.last)
    writes[count + 4] = cmsgpack.pack({lane = lane, due = now + RECEIPT_US})
    if is_new then writes[count + 5], writes[count + 6] = 'meters', cmsgpack.pack({unpack(wanted, 5)}) end
  end

  if fits then
    if header and now + longest_us + RECEIPT_US <= struct.unpack('>d', header) then
      fits = type(try('HSET', key, unpack(writes))) == 'number'
    else
      local life_us = longest_us + RECEIPT_US + EXPIRY_SLACK_US
      header = struct.pack('>dc0', now + life_us, SIGNATURE)
      fits = type(try('HSET', key, 'latchwork', header, unpack(writes))) == 'number'
      if fits then call('PEXPIRE', key, string.format('%d', math.ceil(life_us / 1000))) end
    end
    -- The first byte makes an array of the three.
    if fits then return '\147' .. cmsgpack.pack(DONE, now, numbers) end
  end
end
