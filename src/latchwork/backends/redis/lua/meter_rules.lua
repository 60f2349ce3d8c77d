-- What meters.lua shares with the short cut. A limit is {label, amount, period_us, burst, cost}.
local function meter_id_of(limit)
  return string.format(limit[4] > 0 and 'b%d:' or 'w%d:', limit[3]) .. limit[1] -- %s stops at a NUL.
end

-- Whether a charge joins a window's newest entry, as in `add` of engine/kernels/meters.py.
local function joins(newest_at, merged, amount, period_us, log_bytes)
  local width = period_us < SLICES and 1 or (period_us - period_us % SLICES) / SLICES
  return newest_at >= now - now % width
    and (merged * SLICES <= amount or log_bytes >= 16 * SLICES or newest_at >= now)
end
