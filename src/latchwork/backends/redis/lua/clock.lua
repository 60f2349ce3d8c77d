-- TIME moves on within a script, so it is read once.
local time = call('TIME')
local now = time[1] * 1000000 + time[2]
