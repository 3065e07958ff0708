-- After the size, the arguments are pairs: an entry, and how many of the keys get it.
-- A delivery is one push. Sorting waits for the next read, or until the head is an eighth over its size.
local size, done = tonumber(ARGV[1]), 0
local longest = size + size / 8 + 1
for pair = 2, #ARGV, 2 do
  local entry, last = ARGV[pair], done + tonumber(ARGV[pair + 1])
  for index = done + 1, last do
    local key = KEYS[index]
    if redis.call('LPUSHX', key, entry) > longest then
      local foot = redis.call('LINDEX', key, -1)
      if string.byte(foot, 9) == FILLED then tidy(key, foot, size) else redis.call('DEL', key) end
    end
  end
  done = last
end
return done
