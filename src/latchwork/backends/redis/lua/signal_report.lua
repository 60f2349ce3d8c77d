-- The twin of `fill_report` in engine/kernels/signal.py.
--
-- From reporting.lua: add_waiters, reporters

function reporters.signal()
  add_waiters()
end
