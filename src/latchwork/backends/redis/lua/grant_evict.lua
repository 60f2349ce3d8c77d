-- A forced release is a withdrawal of which the holder is told, as in engine/admin.py.
if tag == 'grant_evict' then tag, hints[1] = 'grant_withdraw', id .. EVICTED end
