-- The twin of engine/kernels/rate_line.py. A seat has its waiter's `limits`, and the row 'line' has
-- their `demands`. A demand is {calls, total, largest}.
local function plus(demand, calls, cost)
  demand = demand or {0, 0, 0}
  return {demand[1] + calls, demand[2] + calls * cost, math.max(demand[3], cost)}
end

local function count(limits, calls)
  local ends, costs = row('line'), {}
  if not ends then return end
  ends.demands = ends.demands or {}
  for _, limit in ipairs(limits) do costs[limit[1]] = limit[5] end
  for label, cost in pairs(costs) do
    local demand = plus(ends.demands[label], calls, cost)
    ends.demands[label] = demand[1] > 0 and demand or nil
  end
end

local drop_seat = line.drop

function line.drop(seat_id)
  local seat = drop_seat(seat_id)
  if seat and seat.limits then count(seat.limits, -1) end
end

local function sit(limits, owner, max_waiters)
  local is_seated = line.seat(id)
  local refused = line.sit(id, owner, max_waiters)
  if refused or is_seated then return refused end
  line.seat(id).limits = limits
  count(limits, 1)
end

local function ways_to_pack(demand, amount)
  local calls, total, excess = demand[1], demand[2], demand[2] - amount
  if excess <= 0 then return {{0, total}} end
  local largest = math.min(math.max(demand[3], 1), amount)
  local least_calls, least_cost = math.floor(amount / largest), amount - largest + 1
  local by_calls, by_cost = math.floor((calls - 1) / least_calls), math.ceil(excess / least_cost)
  return {{by_calls, (calls - by_calls * least_calls) * largest}, {by_cost, total - by_cost * least_cost},
          {2 * math.ceil(excess / amount), amount}}
end

local function until_demand_fits(meter, limit, demand)
  if meter.is_bucket then return math.min(meters.until_fits(meter, limit, demand[2]), MAX_NUMBER) end
  local soonest_us = MAX_NUMBER
  for _, way in ipairs(ways_to_pack(demand, limit[2])) do
    local delay_us = meters.until_fits(meter, limit, way[2]) + way[1] * limit[3]
    if delay_us > 0 and limit[2] >= SLICES then
      delay_us = delay_us + (way[1] + 1) * math.floor(limit[3] / SLICES)
    end
    soonest_us = math.min(soonest_us, delay_us)
  end
  return soonest_us
end

local function until_served(limits, current, waiters)
  local ends, calls, for_usage_us, for_queue_us = row('line'), waiters + 1, 0, 0
  local function allow_for(limit, meter)
    local demand = ends.demands and ends.demands[limit[1]]
    -- A release that keeps no demands may have dropped seats that are still counted.
    demand = plus(demand, math.max(0, calls - (demand and demand[1] or 0)), limit[5])
    local if_idle_us = until_demand_fits(meters.new(limit, now), limit, demand)
    for_usage_us = math.max(for_usage_us, until_demand_fits(meter, limit, demand) - if_idle_us)
    for_queue_us = for_queue_us + if_idle_us
  end
  for index, limit in ipairs(limits) do allow_for(limit, current[index]) end
  local theirs, their_meters = line.seat(ends.first).limits or {}, nil
  for index, limit in ipairs(theirs) do
    local is_stated = false
    for _, own in ipairs(limits) do
      is_stated = is_stated
        or own[1] == limit[1] and own[2] == limit[2] and own[3] == limit[3] and own[4] == limit[4]
    end
    if not is_stated then
      their_meters = their_meters or read(theirs)
      allow_for(limit, their_meters[index])
    end
  end
  return math.min(for_usage_us + for_queue_us + WAKE_UP_US + calls * HAND_OVER_US, MAX_NUMBER)
end
