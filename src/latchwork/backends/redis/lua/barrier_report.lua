-- The twin of `fill_report` in engine/kernels/barrier.py.
--
-- From reading.lua: row
-- From reporting.lua: entries, entry, has_expired, leases, report, reporters

function reporters.barrier()
  local gate = not has_expired() and row('gate')
  local live, expired = leases('parties', 'party:')
  report.cause = gate and gate.cause or nil
  for _, party in ipairs(expired) do
    if not party.has_outcome then
      report.cause = report.cause or DIED
      return true
    end
  end
  local acting, waiting = {}, {}
  for _, party in ipairs(live) do
    if not party.has_outcome then table.insert(party.is_acting and acting or waiting, party) end
  end
  report.holders = #acting
  report.holding = entries(acting, function(party) return entry(party, ACTS) end)
  report.waiting = entries(waiting, function(party) return entry(party, HAS_ARRIVED) end)
  if gate and gate.round then
    local this = row('round:' .. gate.round)
    report.parties, report.arrived = this.parties, this.arrived
  end
  report.waiters = math.max(#waiting, report.arrived or 0)
  return gate
end
