-- For the short cuts of the kernels with users' data. They take the commonest commands when the name
-- is quiet: it exists, has no idle time, nobody waits, and the request is new in a lane that is known.
-- Anything else goes on to the kernel's own file. So does a lane's first request in every ten
-- seconds, since only that file drops old receipts.
local lane = string.sub(id, 1, LANE_LENGTH)

-- Gives nil, or else the fields, of which `state` is the fifth, and the receipt's count of values.
local function if_quiet(state, ...)
  local found = call('HMGET', key, 'latchwork', 'life', 'line', lane, state, ...)
  local receipt = found[4]
  if found[1] and receipt and found[5] and not found[2] and not found[3]
      and string.sub(found[1], 9) == SIGNATURE and string.sub(receipt, 1, ID_LENGTH) < id
      and struct.unpack('>d', receipt, ID_LENGTH + 1) >= now - now % 10000000 + RECEIPT_US then
    return found, string.sub(receipt, ID_LENGTH + 18)
  end
end
