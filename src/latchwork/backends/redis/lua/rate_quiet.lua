-- A short cut for a charge that fits, where nobody waits, and either the name is new or all its
-- meters are known. Anything else goes on to rate.lua. meters.lua has the layout of a meter.
if tag == 'rate_charge' then
  local limits, lane = command[4], string.sub(id, 1, LANE_LENGTH)
  local wanted = {'latchwork', lane, 'line', ''}
  for index = 1, #limits do wanted[3 + index] = meter_id_of(limits[index]) end
  local found = call('HMGET', key, unpack(wanted))
  local header, receipt = found[1], found[2]
  local is_new = not header and call('EXISTS', key) == 0
  local fits = is_new or header and not found[3] and string.sub(header, 9) == SIGNATURE
    and not (receipt and string.sub(receipt, 1, ID_LENGTH) >= id)
  local writes, count = {lane, struct.pack('>c0dBd', id, now + RECEIPT_US, 0, now), '', ''}, 2
  local numbers, longest_us = {0, 0}, 0

  for index = 1, fits and #limits or 0 do
    local _, amount, period_us, burst, cost = unpack(limits[index])
    local meter_id, meter = wanted[3 + index], found[3 + index]
    local used, idle_us, earlier
    if cost <= 0 or not (meter or is_new) then
    elseif burst > 0 then
      local old_amount, since, at, level = amount, now, now, 0
      if meter then old_amount, since, at, level = struct.unpack('>dddd', meter) end
      level = level - (now - at) * old_amount
      if level <= 0 then level, since = 0, now end
      if at <= now and level + (cost - burst) * period_us <= 0 then
        level = level + cost * period_us
        used, idle_us = math.ceil(level / period_us), math.min(math.ceil(level / amount), MAX_NUMBER)
        meter = struct.pack('>dddd', amount, since, now, level)
      end
    elseif not meter then
      used, idle_us, earlier = cost, period_us, ''
      meter = struct.pack('>ddddddd', amount, now, now, cost, now, now, cost)
    elseif #meter > 32 then
      local _, since, at, level, oldest_at, newest_at, newest = struct.unpack('>ddddddd', meter)
      local is_merged = joins(newest_at, newest + cost, amount, period_us, 0)
      if oldest_at + period_us <= now or not is_merged then
        local log = struct.pack('>c0dd', call('HGET', key, '+' .. meter_id), newest_at, newest)
        local start = 1
        while start < #log do
          local charged_at, charged, rest = struct.unpack('>dd', log, start)
          if charged_at + period_us > now then break end
          level, start = level - charged, rest
        end
        is_merged = start < #log and joins(newest_at, newest + cost, amount, period_us, #log - start + 1)
        earlier = string.sub(log, start, is_merged and -17 or -1)
        oldest_at = earlier == '' and now or struct.unpack('>d', earlier)
      elseif oldest_at == newest_at then
        oldest_at = now
      end
      used, idle_us = at <= now and level + cost, period_us
      meter = struct.pack('>ddddddd', amount, since, now, level + cost, oldest_at, now,
        is_merged and newest + cost or cost)
    end
    local left = used and (burst > 0 and burst or amount) - used
    fits = left and left >= 0
    if not fits then break end
    writes[count + 1], writes[count + 2], count = meter_id, meter, count + 2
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
    if is_new then writes[count + 5], writes[count + 6] = 'meters', cmsgpack.pack({unpack(wanted, 4)}) end
  end

  if fits then
    if header and now + longest_us + RECEIPT_US <= struct.unpack('>d', header) then
      call('HSET', key, unpack(writes))
    else
      local life_us = longest_us + RECEIPT_US + EXPIRY_SLACK_US
      call('HSET', key, 'latchwork', struct.pack('>dc0', now + life_us, SIGNATURE), unpack(writes))
      call('PEXPIRE', key, math.ceil(life_us / 1000))
    end
    return '\147' .. cmsgpack.pack(DONE, now, numbers)
  end
end
