-- TIME moves on within a script, so it is read once.
--
-- From start.lua: call

local time = call('TIME')
local now = time[1] * 1000000 + time[2]
