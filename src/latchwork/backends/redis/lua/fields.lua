-- In place of command.lua for the busiest short cuts: it is quicker to read the fields one by one than
-- into a table. They start after the array's first byte.
local _, tag, _, id, fourth, fifth, sixth, seventh = cmsgpack.unpack_limit(ARGV[1], 7, 1)
