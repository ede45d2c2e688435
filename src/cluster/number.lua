#!lua flags=allow-oom
-- Gives out ARGV[1] ids for jobs, and returns the first. An id is a time in µs, and they only rise.
-- KEYS[1] is the head.
local time = redis.call('TIME')
local first = math.max(time[1] * 1000000 + time[2], tonumber(redis.call('HGET', KEYS[1], 'next_job')) or 0)
redis.call('HSET', KEYS[1], 'next_job', string.format('%.0f', first + ARGV[1]))
return first
