-- The twin of `fill_report` in engine/kernels/rate.py.
--
-- From reading.lua: effort, row
-- From meters.lua: meters
-- From reporting.lua: add_waiters, report, reporters

function reporters.rate()
  local limits = {}
  for _, meter_id in ipairs(row('meters') or {}) do
    local meter = meters.current(meter_id)
    if meter.level > 0 then
      table.insert(limits,
        {meter.label, meter.period_us, meter.is_bucket, meter.amount, meters.used(meter)})
    end
    effort = effort + 1
  end
  report.limits = limits
  add_waiters()
  return #limits > 0
end
