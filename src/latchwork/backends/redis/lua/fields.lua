-- In place of command.lua for the busiest fast paths: it is quicker to read the fields one by one than
-- into a table. They start after the array's first byte. The build makes one of these numbered
-- variables of each FIELD(Command.name).
local _, tag, _, id, field_4, field_5, field_6, field_7 = cmsgpack.unpack_limit(ARGV[1], 7, 1)
