-- The start of every script. All of a name's state is one hash.
-- A script gives the fields of a Reply as a table. Redis is slow to send tables, so DONE has three
-- short forms: its number alone, {value, number}, and a MessagePack array of three.
-- A short cut makes its first write with `try`, and leaves a Redis that refuses it to the kernel.
local call, try, key = redis.call, redis.pcall, KEYS[1]
