-- Short cuts for writing to a quiet cell.
local is_add, is_schedule = tag == 'cell_add', tag == 'cell_schedule'
if is_schedule and command[4] == 0 and (command[5] == 0 or command[6] == 0)
    or command[5] == 0 and (is_add and command[8] < 2 ^ LOW_BITS and command[10] < 2 ^ LOW_BITS
      or tag == 'cell_count_down' and command[7] > 0
      or tag == 'cell_set' and command[6] == ALWAYS and not command[8] and #ARGV == 2) then
  local found, values = if_quiet('cell', is_add and 'data' or 'cell')
  local shape = is_schedule and TIMER_SHAPE or command[4]
  if values == '' and string.sub(found[5], 17) == shape and (not is_add or #found[6] == 8) then
    local stamp, number = struct.unpack('>dd', found[5])
    local result, data = nil, ''
    stamp = stamp < now and now or stamp + 1
    if is_add then
      local high, low = struct.unpack('>i2I6', found[6])
      low = (high + command[7]) * 2 ^ LOW_BITS + low + command[8]
      if low >= 0 and low < 2 ^ LOW_BITS and low < 2 ^ (command[6] - 1) then -- Then it is exact.
        result, number, data = low, 0, struct.pack('>I8', low)
      end
    elseif is_schedule then
      number = command[6] > 0 and command[6] or now + command[5]
      result = number
    elseif tag == 'cell_set' then
      result, number, data = stamp, 0, ARGV[2]
    else
      number = math.max(0, number - command[7])
      result = number
    end
    if result then
      call('HSET', key, 'cell', struct.pack('>ddc0', stamp, number, shape), 'data', data,
        lane, struct.pack('>c0dBd', id, now + RECEIPT_US, 0, result))
      return result
    end
  end
end
