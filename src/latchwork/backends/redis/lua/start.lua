-- The start of every script. All of a name's state is one hash.
-- A script gives the fields of a Reply as a table. Redis is slow to send tables, so DONE has three
-- short forms: its number alone, {value, number}, and a MessagePack array of three.
local call, key = redis.call, KEYS[1]
