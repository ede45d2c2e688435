-- Runs commands, all or none: only if a field of the hash KEYS[1] has a value, and a key does not exist.
-- ARGV: the field ('' for no such condition), its value ('' for none), the key ('' likewise), and then each
-- command behind its number of words. That is negative for a command that may fail.
local APPLIED, OUTDATED, BARRED = 1, 2, 3

if ARGV[1] ~= '' and (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then
  return OUTDATED
end
if ARGV[3] ~= '' and redis.call('EXISTS', ARGV[3]) == 1 then
  return BARRED
end
local at = 4
while at <= #ARGV do
  local count = tonumber(ARGV[at])
  local run = count < 0 and redis.pcall or redis.call
  count = math.abs(count)
  run(unpack(ARGV, at + 1, at + count))
  at = at + count + 1
end
return APPLIED
