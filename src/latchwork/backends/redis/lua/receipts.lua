-- The twin of engine/receipts.py. A lane's receipt is in the field named after the lane, as its id,
-- when to forget it, whether it is void, a number, and as text how many values it has, if any.
-- The values are in 'LANE+N'.
-- 'lanes' and 'lane#N' are a queue of all lanes, of which each new lane looks at the oldest two.
-- On a key that stays, other commands look too.
local receipts = {}

local function receipt_of(lane)
  local text = get(lane)
  if not text then return nil end
  local at, void, number, rest = struct.unpack('>dBd', text, ID_LENGTH + 1)
  if at <= now then return nil end
  return {id = string.sub(text, 1, ID_LENGTH), at = at, void = void == 1, number = number,
          lane = lane, count = tonumber(string.sub(text, rest)) or 0}
end

local function drop_values(lane, kept)
  local count = tonumber(string.sub(get(lane), ID_LENGTH + 18)) or 0
  for index = kept + 1, count do put(lane .. '+' .. index, false) end
  return count
end

-- Drops what has expired among the oldest lanes. Twenty values count for as much as a lane.
function receipts.tidy(most)
  local lanes = row('lanes')
  while lanes and most > 0 and lanes.due <= now and lanes.first <= lanes.last do
    put('lanes', lanes)
    most = most - 1
    local oldest = row('lane#' .. lanes.first)
    lanes.due = oldest.due
    if oldest.due > now then break end
    put('lane#' .. lanes.first, false)
    lanes.first = lanes.first + 1
    local receipt = receipt_of(oldest.lane)
    if receipt then
      lanes.last = lanes.last + 1
      put('lane#' .. lanes.last, {lane = oldest.lane, due = receipt.at})
    else
      most = most - math.floor(drop_values(oldest.lane, 0) / 20)
      put(oldest.lane, false)
    end
  end
end

local function enlist_lane(lane)
  receipts.tidy(2)
  local lanes = row('lanes') or {first = 1, last = 0, due = now + RECEIPT_US}
  lanes.last = lanes.last + 1
  put('lane#' .. lanes.last, {lane = lane, due = now + RECEIPT_US})
  put('lanes', lanes)
end

local function write_receipt(request_id, void, number, values)
  local lane, count = string.sub(request_id, 1, LANE_LENGTH), values and #values or 0
  if get(lane) then drop_values(lane, count) else enlist_lane(lane) end
  for index = 1, count do put(lane .. '+' .. index, values[index]) end
  put(lane, struct.pack('>c0dBdc0', request_id, now + RECEIPT_US, void, number,
    count > 0 and tostring(count) or ''))
end

function receipts.values(receipt, first)
  local values = {}
  for index = first or 1, receipt.count do values[#values + 1] = get(receipt.lane .. '+' .. index) end
  return values
end

-- Gives the receipt or nil, and then a refusal or nil.
function receipts.recall(request_id)
  local lane = string.sub(request_id, 1, LANE_LENGTH)
  local text = get(lane)
  if not text or string.sub(text, 1, ID_LENGTH) < request_id then return nil end
  local receipt = receipt_of(lane)
  if receipt and (receipt.void or receipt.id ~= request_id) then
    return nil, refusal(STALE, 'the request was withdrawn or overtaken')
  end
  return receipt
end

function receipts.remember(request_id, number, values)
  write_receipt(request_id, 0, number or 0, values)
end

function receipts.leave_for(request_id, number, values)
  local receipt = receipt_of(string.sub(request_id, 1, LANE_LENGTH))
  if not receipt or receipt.id <= request_id then write_receipt(request_id, 0, number, values) end
end

function receipts.find(request_id)
  local receipt = receipt_of(string.sub(request_id, 1, LANE_LENGTH))
  if receipt and receipt.id == request_id and not receipt.void then return receipt end
end

-- Gives the receipt and its values, if the request was applied.
function receipts.void(request_id)
  local receipt = receipt_of(string.sub(request_id, 1, LANE_LENGTH))
  if receipt and receipt.id > request_id then return nil end
  receipt = receipts.find(request_id)
  local values = receipt and receipts.values(receipt)
  write_receipt(request_id, 1, 0)
  return receipt, values
end

-- As `answer` in engine/kernel.py.
local function answer(number, values)
  write_receipt(id, 0, number, values)
  return values and {DONE, number, {}, values} or number
end
