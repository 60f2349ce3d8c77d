-- The start of every script. All of a name's state is one hash.
local call, key = redis.call, KEYS[1]
