#!lua flags=allow-oom
-- Looks at the stream KEYS[1], and delivers nothing. Its group is made from the start if it has none.
-- ARGV: the entry after which to look ('' for the last that was delivered), how many to list, and for how many ms a
-- claim may go without renewal ('' to list none of those).
-- Returns its length, how many are claimed, the ids of those that wait, and the ids of the claims that have lapsed.
local stream, GROUP, MOST_LAPSED = KEYS[1], 'workers', 4096

if redis.call('EXISTS', stream) == 0 then
  return {0, 0, {}, {}}
end
local function find_group()
  for _, fields in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    local group = {}
    for at = 1, #fields, 2 do
      group[fields[at]] = fields[at + 1]
    end
    if group.name == GROUP then
      return group
    end
  end
end
local group = find_group() or (redis.call('XGROUP', 'CREATE', stream, GROUP, 0) and find_group())

local function ids_of(entries)
  for at, entry in ipairs(entries) do
    entries[at] = entry[1]
  end
  return entries
end
local after = ARGV[1] ~= '' and ARGV[1] or group['last-delivered-id']
local waiting = ARGV[2] ~= '0' and redis.call('XRANGE', stream, '(' .. after, '+', 'COUNT', ARGV[2]) or {}
local lapsed = ARGV[3] ~= '' and redis.call('XPENDING', stream, GROUP, 'IDLE', ARGV[3], '-', '+', MOST_LAPSED) or {}
return {redis.call('XLEN', stream), group.pending, ids_of(waiting), ids_of(lapsed)}
