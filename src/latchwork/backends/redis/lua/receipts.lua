-- The twin of engine/receipts.py. A lane's receipt is in the field named after the lane, as its id,
-- when to forget it, whether it is void, a number and any value.
-- 'lanes' and 'lane#N' are a queue of all lanes, of which each new lane looks at the oldest two.
local receipts = {}

local function receipt_of(lane)
  local text = get(lane)
  if not text then return nil end
  local at, void, number, rest = struct.unpack('>dBd', text, ID_LENGTH + 1)
  if at <= now then return nil end
  return {id = string.sub(text, 1, ID_LENGTH), at = at, void = void == 1, number = number,
          value = string.sub(text, rest)}
end

local function enlist_lane(lane)
  local lanes = row('lanes') or {first = 1, last = 0, due = now + RECEIPT_US}
  for _ = 1, 2 do
    if lanes.due > now or lanes.first > lanes.last then break end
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
      put(oldest.lane, false)
    end
  end
  lanes.last = lanes.last + 1
  put('lane#' .. lanes.last, {lane = lane, due = now + RECEIPT_US})
  put('lanes', lanes)
end

local function write_receipt(request_id, void, number, value)
  local lane = string.sub(request_id, 1, LANE_LENGTH)
  if not get(lane) then enlist_lane(lane) end
  put(lane, request_id .. struct.pack('>dBd', now + RECEIPT_US, void, number) .. value)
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

function receipts.remember(request_id, number, value)
  write_receipt(request_id, 0, number or 0, value or '')
end

function receipts.void(request_id)
  local receipt = receipt_of(string.sub(request_id, 1, LANE_LENGTH))
  if receipt and receipt.id > request_id then return nil end
  write_receipt(request_id, 1, 0, '')
  if receipt and receipt.id == request_id and not receipt.void then return receipt end
end
