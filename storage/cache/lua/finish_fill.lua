-- Stores each entry only if its fill's token is still there: a write in between has deleted it.
local entry_seconds = ARGV[1]
for index, key in ipairs(KEYS) do
  if values[index] == ARGV[2 * index] then
    redis.call('SET', key, ARGV[2 * index + 1], 'EX', entry_seconds)
  end
end
return #KEYS
