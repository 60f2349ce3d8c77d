-- The short cuts read the command's fields one by one, which is quicker than into a table.
local _, tag, _, id, fourth, fifth, sixth, seventh = cmsgpack.unpack_limit(ARGV[1], 7, 1)

-- A short cut: nobody has looked at the name since grant_quiet.lua granted this hold.
if tag == 'grant_release' then
  local solo = call('HGET', key, 'solo')
  if solo and string.sub(solo, 1, ID_LENGTH) == id then
    call('HDEL', key, 'solo')
    return 0
  end
end
