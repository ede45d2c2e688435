-- Makes a node a member, or a member again, and gives each of its loops a seat. KEYS[1] is the head.
-- ARGV: the node, its number of loops, its first seat if it had one, all seats, its lease in ms, the format that it
-- knows, and a secret for a cluster that has none.
-- Returns the format, whether an import is unfinished, the first seat or -1, the time in µs, and the secret.
local head, node = KEYS[1], ARGV[1]
local base = head:sub(1, -#'head' - 1)
local count, old_seat, seats, lease_ms = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local time = redis.call('TIME')

redis.call('HSETNX', head, 'format', ARGV[6])
local format, importing, next_seat = unpack(redis.call('HMGET', head, 'format', 'importing', 'next_seat'))
if format ~= ARGV[6] or importing then
  return {format, importing and 1 or 0}
end
redis.call('HSETNX', head, 'secret', ARGV[7])
redis.call('HSETNX', head, 'directory', 0)
if redis.call('EXISTS', base .. 'journal') == 0 then -- so that every cursor names an entry
  redis.call('HSET', head, 'filled', redis.call('XADD', base .. 'journal', '*', 'records', ''))
end

local taken = {}
for _, other in ipairs(redis.call('SMEMBERS', base .. 'nodes')) do
  local first, loops = unpack(redis.call('HMGET', base .. 'node:' .. other, 'seat', 'loops'))
  for offset = 0, (other ~= node and tonumber(loops) or 0) - 1 do
    taken[first + offset] = true
  end
end

local function is_free(first)
  for seat = first, first + count - 1 do
    if taken[seat] or seat >= seats then
      return false
    end
  end
  return true
end

-- Seats go round, so that one is not given out again while ids that were made in it may still be in use.
local first = old_seat >= 0 and is_free(old_seat) and old_seat or -1
for step = 0, first < 0 and seats - 1 or -1 do
  local seat = ((tonumber(next_seat) or 0) + step) % seats
  if is_free(seat) then
    first = seat
    redis.call('HSET', head, 'next_seat', seat + count)
    break
  end
end
if first >= 0 then
  local until_ms = time[1] * 1000 + math.floor(time[2] / 1000) + lease_ms
  redis.call('SADD', base .. 'nodes', node)
  redis.call('HSET', base .. 'node:' .. node, 'seat', first, 'loops', count, 'until', until_ms)
  redis.call('PERSIST', base .. 'node:' .. node)
end
return {format, 0, first, time[1] * 1000000 + time[2], redis.call('HGET', head, 'secret')}
