-- Fast paths for writing to a cell.
--
-- From start.lua: call, key
-- From command.lua: command, id, tag
-- From clock.lua: now
-- From fast_path.lua: read_if_fast, slot

local is_add, is_schedule = tag == 'cell_add', tag == 'cell_schedule'
local applies = is_add and command[AddToCell.ttl_us] == 0
    and command[AddToCell.low] < 2 ^ LOW_BITS and command[AddToCell.initial_low] < 2 ^ LOW_BITS
  or is_schedule and command[Schedule.ttl_us] == 0
    and (command[Schedule.delay_us] == 0 or command[Schedule.at_us] == 0)
  or tag == 'cell_count_down' and command[CountDown.ttl_us] == 0 and command[CountDown.by] > 0
  or tag == 'cell_set' and command[SetCell.ttl_us] == 0 and command[SetCell.condition] == ALWAYS
    and not command[SetCell.wants_old] and #ARGV == 2
if applies then
  local values, cell, old_data = read_if_fast('cell', is_add and 'data' or 'cell')
  local shape = is_schedule and TIMER_SHAPE or command[SetCell.shape] -- The other two have it there too.
  if values == '' and string.sub(cell, 17) == shape and (not is_add or #old_data == 8) then
    local stamp, number = struct.unpack('>dd', cell)
    local result, data = nil, ''
    stamp = stamp < now and now or stamp + 1
    if is_add then
      local high, low = struct.unpack('>i2I6', old_data)
      low = (high + command[AddToCell.high]) * 2 ^ LOW_BITS + low + command[AddToCell.low]
      if low >= 0 and low < 2 ^ LOW_BITS and low < 2 ^ (command[AddToCell.bits] - 1) then -- Then it is exact.
        result, number, data = low, 0, struct.pack('>I8', low)
      end
    elseif is_schedule then
      number = command[Schedule.at_us] > 0 and command[Schedule.at_us] or now + command[Schedule.delay_us]
      result = number
    elseif tag == 'cell_set' then
      result, number, data = stamp, 0, ARGV[2]
    else
      number = math.max(0, number - command[CountDown.by])
      result = number
    end
    if result then
      call('HSET', key, 'cell', struct.pack('>ddc0', stamp, number, shape), 'data', data,
        slot, struct.pack('>c0dBd', id, now + DEDUP_US, 0, result))
      return result
    end
  end
end
