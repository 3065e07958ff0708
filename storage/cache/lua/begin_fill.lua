-- Returns each key's entry. One that is missing, or has another tag, first becomes a fill's token.
local tag, token, token_seconds = ARGV[1], ARGV[2], ARGV[3]
local entries = {}
for index, key in ipairs(KEYS) do
  local entry = values[index]
  if not entry or string.sub(entry, 1, #tag) ~= tag then
    entry = token
    redis.call('SET', key, token, 'EX', token_seconds)
  end
  entries[index] = entry
end
return entries
