-- The twin of engine/kernels/meters.py.
-- A window's log stays text, at sixteen bytes an entry. Under a meter's id are four doubles and, if it
-- has a log, the time of the oldest entry and the whole of the newest. The earlier entries are in
-- '+ID', which a busy window seldom has to touch.
local meters = {}

function meters.store(meter_id, meter)
  local text, log = struct.pack('>dddd', meter.amount, meter.since, meter.at, meter.level), meter.log
  put(meter_id, log == '' and text or text .. string.sub(log, 1, 8) .. string.sub(log, -16))
  if not meter.is_bucket then put('+' .. meter_id, log ~= '' and string.sub(log, 1, -17)) end
end

function meters.load(meter_id, label, period_us, is_bucket)
  local text = get(meter_id)
  local amount, since, at, level = struct.unpack('>dddd', text)
  return {label = label, period_us = period_us, amount = amount, is_bucket = is_bucket,
          since = since, at = at, level = level,
          log = #text > 32 and get('+' .. meter_id) .. string.sub(text, -16) or ''}
end

function meters.drop(meter_id)
  put(meter_id, false)
  put('+' .. meter_id, false)
end

function meters.advance(meter)
  if meter.is_bucket then
    meter.level = math.max(0, meter.level - math.max(0, now - meter.at) * meter.amount)
    if meter.level == 0 then meter.since = now end
  else
    local start = 1
    while start < #meter.log do
      local at, cost = struct.unpack('>dd', meter.log, start)
      if at + meter.period_us > now then break end
      meter.level, start = meter.level - cost, start + 16
    end
    if start > 1 then meter.log = string.sub(meter.log, start) end
  end
  meter.at = math.max(now, meter.at)
  return meter
end

-- A meter of the row 'meters', as it is now.
function meters.current(meter_id)
  local algorithm, period_us, label = string.match(meter_id, '^(.)(%d+):(.*)$')
  return meters.advance(meters.load(meter_id, label, tonumber(period_us), algorithm == 'b'))
end

function meters.used(meter)
  return math.ceil(meter.is_bucket and meter.level / meter.period_us or meter.level)
end

function meters.until_fits(meter, limit)
  if meter.is_bucket then
    local excess = meter.level + (limit[5] - limit[4]) * meter.period_us
    return math.max(0, math.ceil(excess / meter.amount))
  end
  local excess, start, at, cost = meter.level + limit[5] - limit[2], 1, nil, nil
  while excess > 0 and start < #meter.log do
    at, cost, start = struct.unpack('>dd', meter.log, start)
    excess = excess - cost
  end
  return at and at + meter.period_us - now or 0
end

function meters.until_idle(meter)
  if meter.is_bucket then return math.ceil(meter.level / meter.amount) end
  if meter.log == '' then return 0 end
  return struct.unpack('>d', meter.log, #meter.log - 15) + meter.period_us - now
end

function meters.add(meter, cost)
  if meter.is_bucket then
    meter.level = meter.level + cost * meter.period_us
  elseif cost > 0 then
    meter.level = meter.level + cost
    local log, at = meter.log, now
    if log ~= '' then
      local newest_at, newest = struct.unpack('>dd', log, #log - 15)
      if joins(newest_at, newest + cost, meter.amount, meter.period_us, #log) then
        log, at, cost = string.sub(log, 1, -17), math.max(now, newest_at), newest + cost
      end
    end
    meter.log = struct.pack('>c0dd', log, at, cost)
  end
end

function meters.new(limit, donor)
  local meter = {label = limit[1], period_us = limit[3], amount = limit[2],
                 is_bucket = limit[4] > 0, since = now, at = now, level = 0, log = ''}
  if donor then
    meter.since, meter.at = donor.since, donor.at
    local cost = math.min(meters.used(donor), meter.is_bucket and limit[4] or limit[2])
    if meter.is_bucket then
      meters.add(meter, cost)
    elseif donor.is_bucket then
      meter.level, meter.log = cost, struct.pack('>dd', donor.at, cost)
    else
      meter.level, meter.log = donor.level, donor.log
    end
    meters.advance(meter)
  end
  return meter
end

function meters.give_back(meter, cost, charged_us)
  if charged_us < meter.since then return end
  if meter.is_bucket then
    meter.level = math.max(0, meter.level - cost * meter.period_us)
  elseif charged_us + meter.period_us > now then
    for start = 1, #meter.log, 16 do
      local at, charged = struct.unpack('>dd', meter.log, start)
      if at >= charged_us then
        cost = math.min(cost, charged)
        meter.level = meter.level - cost
        local entry = charged > cost and struct.pack('>dd', at, charged - cost) or ''
        meter.log = string.sub(meter.log, 1, start - 1) .. entry .. string.sub(meter.log, start + 16)
        return
      end
    end
  end
end
