-- Stores cached answers in a project's hash KEYS[1], and gives each a place in the order that nodes read them in.
-- ARGV: a channel, the news to send on it, and then each key and its value.
-- Returns the last place before these, and the last of these.
local memos = KEYS[1]
local order = memos .. ':order'
local time = redis.call('TIME')
local before = tonumber(redis.call('ZRANGE', order, -1, -1, 'WITHSCORES')[2]) or 0
local place = math.max(time[1] * 1000000 + time[2], before)
for at = 3, #ARGV, 2 do
  place = place + 1
  redis.call('HSET', memos, ARGV[at], ARGV[at + 1])
  redis.call('ZADD', order, string.format('%.0f', place), ARGV[at])
end
redis.pcall('PUBLISH', ARGV[1], ARGV[2])
return {before, place}
