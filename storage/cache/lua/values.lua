-- Shared by the scripts on many keys. It reads them in few calls, since for a connection that is tracked, Redis 7.0
-- notes all of a script's keys again at each read.
local values = {}
for first = 1, #KEYS, 1000 do
  for index, value in ipairs(redis.call('MGET', unpack(KEYS, first, math.min(first + 999, #KEYS)))) do
    values[first + index - 1] = value
  end
end
