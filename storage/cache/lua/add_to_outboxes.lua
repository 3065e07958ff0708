-- After the header and the life, the arguments are a pair for each key: the size of its head, and the ids to add.
-- A head is the header, a byte that is 1 if it has the whole outbox, and ids of 8 bytes, newest first.
-- Anything else under the key is deleted, which cancels a fill.
local header, head_seconds = ARGV[1], ARGV[2]

local function is_below(ids, at, id)
  local high, low = struct.unpack('>I4I4', id)
  local its_high, its_low = struct.unpack('>I4I4', ids, at)
  return high < its_high or (high == its_high and low < its_low)
end

for index, key in ipairs(KEYS) do
  local stored = values[index]
  if stored and string.sub(stored, 1, #header) == header then
    local most, added = 8 * tonumber(ARGV[2 * index + 1]), ARGV[2 * index + 2]
    local whole, ids = string.byte(stored, #header + 1), string.sub(stored, #header + 2)
    for first = 1, #added, 8 do
      local id, at = string.sub(added, first, first + 7), 1
      while at < #ids and is_below(ids, at, id) do at = at + 8 end
      if string.sub(ids, at, at + 7) ~= id and (at < #ids or whole == 1) then
        ids = string.sub(ids, 1, at - 1) .. id .. string.sub(ids, at)
        if #ids > most then whole, ids = 0, string.sub(ids, 1, most) end
      end
    end
    local head = header .. string.char(whole) .. ids
    if head ~= stored then redis.call('SET', key, head, 'EX', head_seconds) end
  elseif stored then
    redis.call('DEL', key)
  end
end
return #KEYS
