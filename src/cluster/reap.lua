-- Ends the membership of a node, unless it has renewed its lease. Its slots are freed. Its holds stay in the
-- accounts, and the journal now calls them orphans. KEYS[1] is the head.
-- ARGV: the node, the end of its lease as last read, and the records of its holds.
local head, node = KEYS[1], ARGV[1]
local base = head:sub(1, -#'head' - 1)
local node_key, slots_key = base .. 'node:' .. node, base .. 'slots:' .. node
local REMEMBERED_MS = 7 * 86400000 -- it may only be paused, and then sends its last docket again

if (redis.call('HGET', node_key, 'until') or '0') ~= ARGV[2] then
  return 0
end
if ARGV[3] ~= '' then
  redis.call('XADD', base .. 'journal', '*', 'orphans', ARGV[3])
  redis.call('HINCRBY', head, 'epoch', 1)
end
local slots = redis.call('HGETALL', slots_key)
for at = 1, #slots, 2 do
  local state = redis.call('HGET', base .. 'accounts', slots[at])
  if state then -- its slots come first
    local left = math.max(struct.unpack('<d', state) - slots[at + 1], 0)
    redis.call('HSET', base .. 'accounts', slots[at], struct.pack('<d', left) .. state:sub(9))
  end
end
redis.call('DEL', slots_key)
redis.call('SREM', base .. 'nodes', node)
redis.call('HDEL', node_key, 'until', 'seat', 'loops')
redis.call('PEXPIRE', node_key, REMEMBERED_MS)
return 1
