-- Deletes each key that holds anything but its argument, a fill's token included.
for index, key in ipairs(KEYS) do
  local stored = values[index]
  if stored and stored ~= ARGV[index] then redis.call('DEL', key) end
end
return #KEYS
