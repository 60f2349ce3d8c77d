-- The twin of engine/lasting.py. 'life' has the end of the idle time and its length.
local lasting = {}

local function life()
  if not get('life') then return nil, 0 end
  return struct.unpack('>dd', get('life'))
end

function lasting.drop_life()
  local _, ttl_us = life()
  if get('life') then put('life', false) end
  return ttl_us
end

function lasting.touch(has_data, ttl_us, busy_until)
  if not has_data then return lasting.drop_life() end
  local ends_at, old_ttl_us = life()
  if ttl_us == 0 then ttl_us = old_ttl_us end
  if ttl_us > 0 then
    local since = ends_at and ends_at - old_ttl_us or lasting.last_due and lasting.last_due() or 0
    local idle_from = math.max(now, busy_until or 0, since)
    put('life', struct.pack('>dd', idle_from + ttl_us, ttl_us))
  end
end

function lasting.has_expired()
  local ends_at = life()
  if ends_at and ends_at <= now then return lasting.drop_life() end
end

function lasting.until_expiry()
  return get('life') and life() - now or 0
end

-- Deletes the fields that start with a dot. The others, such as receipts, are still needed.
function lasting.wipe()
  local fields, others, byte = is_new and {} or call('HKEYS', key), {}, string.byte
  for index = 1, #fields do
    if byte(fields[index]) ~= 46 then others[#others + 1] = fields[index] end
  end
  if #fields > 1000 + 3 * #others then -- It is quicker to start the key afresh.
    local kept = {}
    for index, field in ipairs(others) do
      kept[2 * index - 1], kept[2 * index] = field, call('HGET', key, field)
    end
    call('PEXPIRE', key, -1000) -- As DEL, for which our user needs no right.
    in_chunks('HSET', kept)
    fields, stored_expires_at = {}, 0
  end
  for field in pairs(cache) do fields[#fields + 1] = field end
  for _, field in ipairs(fields) do
    if byte(field) == 46 then put(field, false) end
  end
end

-- The key goes a minute after the idle time ends, or stays for good if there is data and none is set.
function lasting.finish(reply, grows, has_data)
  if has_data then
    receipts.tidy(100)
    local needed = (life() or math.huge) + RECEIPT_US
    if expires_at < needed or expires_at > needed + EXPIRY_SLACK_US then
      expires_at = needed + EXPIRY_SLACK_US
    end
  else
    retire()
  end
  return finish(reply, grows)
end
