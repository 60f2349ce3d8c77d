-- Describes keys, and writes nothing. Unlike the other scripts it takes several keys, and answers
-- for as many of the first ones as its effort allows. The build puts each kernel's report before it.
--
-- From clock.lua: now
-- From reading.lua: effort, open
-- From reporting.lua: report, reporters

local function describe(name)
  local kernel = open(name)
  if not kernel then return '' end
  report = {key = name, kernel = kernel, now_us = now}
  local is_there = reporters[kernel]() or (report.holders or 0) + (report.waiters or 0) > 0
  return is_there and cmsgpack.pack(report) or ''
end

local reports = {}
for index, name in ipairs(KEYS) do
  local is_ours, found = pcall(describe, name)
  if not is_ours then
    -- A right that our user lacks says nothing about the key.
    local cause = type(found) == 'table' and found.err or tostring(found)
    if string.find(cause, 'ACL') or string.find(cause, 'user executing') then error(found) end
    found = cmsgpack.pack({key = name, kernel = FOREIGN})
  end
  reports[index], effort = found, effort + 1 + #name / BYTES_PER_EFFORT
  if effort >= EFFORT_PER_CALL then break end
end
return {DONE, 0, {}, reports}
