-- The twin of `fill_report` in engine/kernels/topic.py.
--
-- From reading.lua: get
-- From reporting.lua: add_waiters, has_expired, preview, report, reporters

function reporters.topic()
  add_waiters()
  if has_expired() or not get('log') then return end
  local _, first, last, deleted = struct.unpack('>dddB', get('log'))
  if deleted == 1 then return end
  report.items, report.number = last - first, last
  if last > first then preview(get(string.format('.%d', last - 1))) end
  return true
end
