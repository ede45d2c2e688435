-- Takes a node's docket: all its settlements, and those of its holds that still fit. It knows nothing of budgets or
-- windows. The node has judged each ticket, and says how much of each account others may have for that to stand.
--
-- KEYS[1] is the head. ARGV: the node, a heading, its cursor in the journal, its settlements, and then three for
-- each account, parents first: its path, its stake, and the records of its holds. docket.c writes them.
-- Numbers are doubles, so money is in two parts, high and low.
-- Returns the outcome, the time in µs, the epoch, the directory's version, a verdict and a state for each account,
-- and the journal since the cursor.
local DONE, REAPED, LOST, STALE, BEHIND = 1, 2, 3, 4, 5
local LOW, WANTED_MS, PAGE, BULK = 2 ^ 40, 250, 256, 2000
local STATE, STAKE = '<dddddddddd', '<dddddddddddddddddddddddddd'
local BOUNDED = 2 ^ 70

local call, max = redis.call, math.max
local LEADING, PER_ACCOUNT = 4, 3
local head, node, heading, cursor, settlements = KEYS[1], unpack(ARGV, 1, LEADING)
local base = head:sub(1, -#'head' - 1)
local node_key, slots_key = base .. 'node:' .. node, base .. 'slots:' .. node
local accounts_key, journal_key = base .. 'accounts', base .. 'journal'
local me, serial, known_epoch, known_directory, lease_ms, may_hold, ends_orphans = struct.unpack('<ddddddd', heading)
local time = call('TIME')
local now_us, now_ms = time[1] * 1000000 + time[2], time[1] * 1000 + math.floor(time[2] / 1000)

local lease_end, last_serial, last_verdicts = unpack(call('HMGET', node_key, 'until', 'serial', 'verdicts'))
if not lease_end then
  return {REAPED}
end
local stored_epoch, directory, revoked = unpack(call('HMGET', head, 'epoch', 'directory', 'revoked'))
local epoch, is_behind = tonumber(stored_epoch) or 0, known_directory < (tonumber(revoked) or 0)
local journal = cursor ~= '' and call('XRANGE', journal_key, cursor, '+', 'COUNT', PAGE + 1) or {}
local is_lost = not journal[1] or table.remove(journal, 1)[1] ~= cursor
local is_repeat = serial > 0 and serial == tonumber(last_serial)
if lease_ms > 0 then
  call('HSET', node_key, 'until', now_ms + lease_ms, 'directory', known_directory)
end
if is_lost or (known_epoch ~= epoch and not is_repeat) then
  return {is_lost and LOST or STALE, now_us, epoch, directory, '', '', is_lost and {} or journal}
end

local function add_money(account, high, low)
  low = account.low + low
  local carry = math.floor(low / LOW)
  account.high, account.low = account.high + high + carry, low - carry * LOW
end

local function has_more_money(account, high, low)
  return account.high > high or (account.high == high and account.low > low)
end

-- Places in a stake. SETTLED is money and tokens, and each of the last three is a footprint.
local PARENT, REQUEST_RATE, TOKEN_RATE, OWN_SLOTS, IS_WANTED, SETTLED, CHANGE, ROOM, TAKEN = 1, 2, 3, 4, 5, 6, 9, 15, 21
-- The parts of a footprint, from its place.
local MONEY_HIGH, MONEY_LOW, TOKENS, SLOTS, REQUESTS, FLOW = 0, 1, 2, 3, 4, 5

local function add_footprint(account, stake, at)
  add_money(account, stake[at + MONEY_HIGH], stake[at + MONEY_LOW])
  account.tokens = account.tokens + stake[at + TOKENS]
  account.own_slots = account.own_slots + stake[at + SLOTS]
  if account.stake[REQUEST_RATE] >= 0 then
    account.requests = max(account.requests + stake[at + REQUESTS], 0)
  end
  if account.stake[TOKEN_RATE] >= 0 then
    account.flow = max(account.flow + stake[at + FLOW], 0)
  end
end

-- Returns what a bucket lacks, and as of when. A node that has no rate for it leaves it to those that have.
local function refill(missing, at_ms, per_minute)
  if per_minute < 0 then
    return missing, at_ms
  end
  return max(missing - max(now_ms - at_ms, 0) * per_minute, 0), now_ms
end

-- A command for each account would cost more than all the rest. One takes only so many words.
local function call_in_bulk(command, key, words)
  if #words <= BULK then
    return #words > 0 and call(command, key, unpack(words)) or {}
  end
  local replies = {}
  for first = 1, #words, BULK do
    local reply = call(command, key, unpack(words, first, math.min(first + BULK - 1, #words)))
    for at, each in ipairs(type(reply) == 'table' and reply or {}) do
      replies[first + at - 1] = each
    end
  end
  return replies
end

local function read_account(stake, state, old_slots)
  local slots, high, low, tokens, requests, flow, requests_ms, flow_ms, wanted_by, wanted_ms =
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0
  if state then
    slots, high, low, tokens, requests, flow, requests_ms, flow_ms, wanted_by, wanted_ms = struct.unpack(STATE, state)
  end
  requests, requests_ms = refill(requests, requests_ms, stake[REQUEST_RATE])
  flow, flow_ms = refill(flow, flow_ms, stake[TOKEN_RATE])
  local account = {
    stake = stake, high = high, low = low, tokens = tokens,
    old_slots = old_slots, others_slots = max(slots - old_slots, 0),
    own_slots = is_repeat and old_slots or stake[OWN_SLOTS],
    requests = requests, requests_ms = requests_ms, flow = flow, flow_ms = flow_ms,
    wanted_by = wanted_ms > now_ms and wanted_by or 0, wanted_ms = wanted_ms, fits = false,
  }
  if not is_repeat then -- an account that was lost has at least what the ledger says
    account.tokens = max(tokens, stake[SETTLED + TOKENS])
    if not has_more_money(account, stake[SETTLED + MONEY_HIGH], stake[SETTLED + MONEY_LOW]) then
      account.high, account.low = stake[SETTLED + MONEY_HIGH], stake[SETTLED + MONEY_LOW]
    end
  end
  return account
end

local function fits(account)
  local stake = account.stake
  local can_wait = stake[ROOM + MONEY_HIGH] < BOUNDED or stake[ROOM + TOKENS] < BOUNDED or stake[ROOM + SLOTS] < BOUNDED
  return not has_more_money(account, stake[ROOM + MONEY_HIGH], stake[ROOM + MONEY_LOW])
    and account.tokens <= stake[ROOM + TOKENS] and account.others_slots + account.own_slots <= stake[ROOM + SLOTS]
    and account.requests <= stake[ROOM + REQUESTS] and account.flow <= stake[ROOM + FLOW]
    and not (can_wait and account.wanted_by ~= 0 and account.wanted_by ~= me)
end

-- An account's arguments.
local PATH, PACKED_STAKE, HOLDS = 1, 2, 3
local function argument(index, which)
  return ARGV[LEADING + PER_ACCOUNT * (index - 1) + which]
end

local accounts, verdicts, records = {}, {}, {settlements}
local writes = lease_ms > 0 and not is_repeat
local paths = {}
for index = 1, (#ARGV - LEADING) / PER_ACCOUNT do
  paths[index] = argument(index, PATH)
end
local states, old_slots = call_in_bulk('HMGET', accounts_key, paths), call_in_bulk('HMGET', slots_key, paths)
for index = 1, #paths do
  local stake = {struct.unpack(STAKE, argument(index, PACKED_STAKE))}
  local account = read_account(stake, states[index], tonumber(old_slots[index]) or 0)
  accounts[index] = account
  if writes then
    local parent = accounts[stake[PARENT]]
    add_footprint(account, stake, CHANGE)
    account.fits = may_hold == 1 and not is_behind and fits(account) and (not parent or parent.fits)
    verdicts[index] = account.fits and '1' or '0'
    if stake[IS_WANTED] == 1 and (account.wanted_by == 0 or account.wanted_by == me) then
      account.wanted_by, account.wanted_ms = me, now_ms + WANTED_MS
    end
  end
end

-- Each account was judged before any hold was added, since the room in a stake allows for the docket's own.
for index, key in ipairs(accounts) do
  local account = key.fits and accounts[key.stake[PARENT]] and accounts[key.stake[PARENT]].stake[PARENT] > 0 and key
  records[#records + 1] = account and argument(index, HOLDS) or nil
  while account do
    add_footprint(account, key.stake, TAKEN)
    if account.wanted_by == me and account.stake[IS_WANTED] == 0 then
      account.wanted_by = 0
    end
    account = accounts[account.stake[PARENT]]
  end
end

local new_states, new_slots, no_slots = {}, {}, {}
for index, account in ipairs(accounts) do
  states[index] = struct.pack(STATE, account.others_slots + account.own_slots, account.high, account.low,
    account.tokens, account.requests, account.flow, account.requests_ms, account.flow_ms, account.wanted_by,
    account.wanted_ms)
  new_states[2 * index - 1], new_states[2 * index] = paths[index], states[index]
  if account.own_slots > 0 and account.own_slots ~= account.old_slots then
    local count = #new_slots
    new_slots[count + 1], new_slots[count + 2] = paths[index], string.format('%d', account.own_slots)
  elseif account.own_slots ~= account.old_slots then
    no_slots[#no_slots + 1] = paths[index]
  end
end
if writes then
  call_in_bulk('HSET', accounts_key, new_states)
  call_in_bulk('HSET', slots_key, new_slots)
  call_in_bulk('HDEL', slots_key, no_slots)
end

verdicts, records = is_repeat and last_verdicts or table.concat(verdicts), table.concat(records)
if writes and serial > 0 then
  call('HSET', node_key, 'serial', serial, 'verdicts', verdicts)
end
if writes and records ~= '' then
  local id = call('XADD', journal_key, '*', 'records', records)
  journal[#journal + 1] = #journal < PAGE and {id, {'records', records}} or nil
end
if writes and ends_orphans == 1 then
  epoch = call('HINCRBY', head, 'epoch', 1)
end
return {is_behind and BEHIND or DONE, now_us, epoch, directory, verdicts, table.concat(states), journal}
