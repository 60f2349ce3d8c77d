-- A window's log with one more charge in it, as in `add` of engine/kernels/meters.py.
local function logged(log, cost, amount, period_us)
  if log ~= '' then
    local at, merged = struct.unpack('>dd', log, #log - 15)
    local width = period_us < SLICES and 1 or (period_us - period_us % SLICES) / SLICES
    merged = merged + cost
    if at >= now - now % width and (merged * SLICES <= amount or #log >= 16 * SLICES or at >= now) then
      return struct.pack('>c0dd', string.sub(log, 1, -17), at > now and at or now, merged)
    end
  end
  return struct.pack('>c0dd', log, now, cost)
end
