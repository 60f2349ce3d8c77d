-- A short cut for a charge that fits a single window, where nobody waits and both the meter and
-- the caller's lane are known. Anything else goes on to rate.lua.
if tag == 'rate_charge' and #command[4] == 1 and command[4][1][4] == 0 then
  local label, amount, period_us, _, cost = unpack(command[4][1])
  local meter_id, lane = string.format('w%d:%s', period_us, label), string.sub(id, 1, LANE_LENGTH)
  local header, meter, receipt, waiters =
    unpack(call('HMGET', key, 'latchwork', meter_id, lane, 'line'))
  if meter and #meter > 32 and receipt and not waiters and cost > 0
      and string.sub(header, 9) == SIGNATURE and string.sub(receipt, 1, ID_LENGTH) < id then
    local _, since, at, level, oldest_at, newest_at, newest = struct.unpack('>ddddddd', meter)
    local earlier, is_merged = nil, joins(newest_at, newest + cost, amount, period_us, 0)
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
    level = level + cost
    if level <= amount and at <= now then
      if earlier then call('HSET', key, '+' .. meter_id, earlier) end
      call('HSET', key, meter_id, struct.pack('>ddddddd', amount, since, now, level, oldest_at, now,
        is_merged and newest + cost or cost), lane, struct.pack('>c0dBd', id, now + RECEIPT_US, 0, now))
      if now + period_us + RECEIPT_US > struct.unpack('>d', header) then
        local life_us = period_us + RECEIPT_US + EXPIRY_SLACK_US
        call('HSET', key, 'latchwork', struct.pack('>dc0', now + life_us, SIGNATURE))
        call('PEXPIRE', key, math.ceil(life_us / 1000))
      end
      return {DONE, now, {amount - level, period_us}}
    end
  end
end
