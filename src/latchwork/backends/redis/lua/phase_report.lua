-- The twin of `fill_report` in engine/kernels/phase.py.
--
-- From reading.lua: row
-- From reporting.lua: add_waiters, entries, entry, has_expired, leases, report, reporters

function reporters.phase()
  local tally, phase = not has_expired() and row('tally'), 0
  if tally then
    local registered, arrived = tally.registered, tally.arrived
    local live, expired, count = leases('parties', 'party:')
    table.sort(expired, function(one, other)
      return one.at < other.at or one.at == other.at and one.order < other.order
    end)
    phase = tally.phase
    for _, party in ipairs(expired) do
      registered = registered - party.count
      arrived = arrived - (party.phase == phase and party.arrived or 0)
      if arrived == registered then phase, arrived = phase + 1, 0 end
    end
    report.number, report.parties, report.arrived, report.holders = phase, registered, arrived, count
    report.holding = entries(live, function(party)
      local is_in = party.phase == phase and party.arrived == party.count
      return entry(party, is_in and HAS_ARRIVED or REGISTERED, party.count)
    end)
  end
  if not tally or phase == tally.phase then add_waiters() end
  return tally
end
