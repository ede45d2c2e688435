#!lua flags=allow-oom
-- Gives a node its turn at a project's jobs. KEYS[1] is the project's head. A server that is full allows it too, or
-- no job could be read or removed. ARGV: the node, the turn's name, and how many ms it is safe from others.
-- Returns nothing if the node must wait; otherwise the last entry's number, the bytes stored, and the counts.
local NEXT_MS = 100

local head, node = KEYS[1], ARGV[1]
local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)
local turn, turn_ms, next_node, next_ms, entries, bytes =
  unpack(redis.call('HMGET', head, 'turn', 'turn_ms', 'next', 'next_ms', 'entries', 'bytes'))
local is_taken = turn and tonumber(turn_ms) > now_ms and turn:sub(1, #node) ~= node
local is_promised = next_node and tonumber(next_ms) > now_ms and next_node ~= node

-- The first to wait is the next to enter, or a busy node would come straight back every time.
if is_taken or is_promised then
  if not is_promised and (next_node ~= node or tonumber(next_ms) < now_ms + NEXT_MS / 2) then
    redis.call('HSET', head, 'next', node, 'next_ms', now_ms + NEXT_MS)
  end
  return {}
end
if next_node then
  redis.call('HDEL', head, 'next', 'next_ms')
end
redis.call('HSET', head, 'turn', ARGV[2], 'turn_ms', now_ms + ARGV[3])
return {entries or 0, bytes or 0, redis.call('HGETALL', head:sub(1, -#'head' - 1) .. 'counts')}
