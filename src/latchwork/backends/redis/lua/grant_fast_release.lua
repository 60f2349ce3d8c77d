-- A fast path: nobody has looked at the name since grant_fast.lua granted this hold. Its id shows
-- that the key is ours, so the header is not read: a later format must not have a field 'solo'.
--
-- From start.lua: call, key
-- From fields.lua: id, tag

if tag == 'grant_release' then
  local solo = call('HGET', key, 'solo')
  if solo and string.sub(solo, 1, ID_LENGTH) == id then
    call('HDEL', key, 'solo')
    return 0
  end
end
