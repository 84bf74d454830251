-- Grants and renews one process's lease on one service. src/engine/admission/lease says what the fields mean.
-- The record of each process is summed up in the state, so a command reads no record but its own and those that lapse.

local LAPSE, TURN, SOON, RARELY, CLAIM = 5000, 200, 25, 1000, 2000
local MOST_LAPSED, MOMENTS, MILLION = 100, 128, 1000000
local KINDS = { 'slots', 'burst', 'rate' }
local SUMMED = { 'booked', 'modest', 'greedy', 'short', 'seated', 'yielding', 'yielders' }
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

local records, lapses, lines = KEYS[1], KEYS[2], { slots = KEYS[3], burst = KEYS[4] }
local id, terms, ask = ARGV[1], ARGV[2], cjson.decode(ARGV[3])
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local ignored = cjson.encode({ ignored = { now = ceil(now) } })
if ask.expires > 0 and now > ask.expires then return ignored end

local function read(field)
  local packed = redis.call('HGET', records, field)
  return packed and cmsgpack.unpack(packed)
end

local function nothing()
  return { booked = 0, modest = 0, greedy = 0, short = 0, seated = 0, yielding = 0, yielders = 0 }
end

local function blank()
  return { number = 0, active = 0, slots = nothing(), burst = nothing(), rate = nothing(), quotas = {} }
end

-- A server that is short of memory may have dropped only one of the two.
local state = redis.call('EXISTS', lapses) == 1 and read('state')
if not state then
  redis.call('DEL', unpack(KEYS))
  state = { epoch = floor(now), at = now, sums = blank(), terms = {}, quotas = {}, tickets = 0, paused = 0, resumes = 0 }
end
local sums, me = state.sums, read(id) or blank()
if ask.number <= me.number then return ignored end
local is_forgotten = ask.epoch > 0 and ask.epoch ~= state.epoch
local is_careful = ask.careful or is_forgotten
local retry = RARELY

local function count_terms(text, sign)
  local processes = (state.terms[text] or 0) + sign
  state.terms[text] = processes > 0 and processes or nil
end

local function count(record, sign)
  for _, kind in ipairs(KINDS) do
    for _, field in ipairs(SUMMED) do sums[kind][field] = sums[kind][field] + sign * record[kind][field] end
  end
  for name, booked in pairs(record.quotas) do sums.quotas[name] = (sums.quotas[name] or 0) + sign * booked end
  sums.active = sums.active + sign * record.active
  if record.terms then count_terms(record.terms, sign) end
end

-- A quota's log holds moments and amounts in turn, the oldest first. Moments are rounded up, so that there are few.
local function spend(quota, moment, amount)
  local log, grain = quota.log, ceil(quota.per / MOMENTS)
  moment = ceil(moment / grain) * grain
  local at = #log - 1
  while at > 0 and log[at] > moment do at = at - 2 end
  if log[at] == moment then
    log[at + 1] = log[at + 1] + amount
  else
    table.insert(log, at + 2, amount)
    table.insert(log, at + 2, moment)
  end
end

-- The part of the bucket that nobody holds fills at the part of the rate that nobody holds.
local function fill_pool(added)
  state.tokens = min(state.tokens + added, max(0, state.burst - sums.burst.booked) * MILLION)
end

if state.tokens then fill_pool(max(0, state.rate - sums.rate.booked) * max(0, now - state.at) / 1000) end
state.at = now

for _, other in ipairs(redis.call('ZRANGEBYSCORE', lapses, '-inf', now, 'LIMIT', 0, MOST_LAPSED)) do
  if other ~= id then
    local record = read(other)
    count(record, -1)
    -- It may have spent all that it held.
    for name, booked in pairs(record.quotas) do spend(state.quotas[name], now, booked) end
    redis.call('HDEL', records, other)
    for _, key in ipairs({ lapses, lines.slots, lines.burst }) do redis.call('ZREM', key, other) end
  end
end

-- From here until the new record is counted, the sums are those of the others.
count(me, -1)
count_terms(terms, 1)
local limits, processes, opinions = nil, 0, 0
for text, holders in pairs(state.terms) do
  local given = cjson.decode(text)
  limits, processes, opinions = limits or given, processes + holders, opinions + 1
  for _, kind in ipairs(KINDS) do limits[kind] = min(limits[kind], given[kind]) end
  for name, quota in pairs(given.quotas) do
    local other = limits.quotas[name] or quota
    local own, others = quota.limit / quota.per, other.limit / other.per
    limits.quotas[name] = (own < others or (own == others and quota.limit < other.limit)) and quota or other
  end
end
count_terms(terms, -1)
state.burst, state.rate = limits.burst, limits.rate
-- If a process holds a part of a bucket that is new here, the other parts are in use too.
state.tokens = state.tokens or (ask.held.burst > 0 and 0 or limits.burst * MILLION)

local record = blank()
record.number, record.active, record.terms = ask.number, min(1, ask.want.slots), not ask.closing and terms or nil
local is_crowded = false

-- Processes whose calls all yield leave a reserve between them. One that is alone keeps it in its own part.
local reserve, kept = ask.reserve, {}
for _, kind in ipairs({ 'slots', 'burst' }) do
  kept[kind] = sums.active > 0 and min(reserve.leaves, limits[kind] - 1) or 0
end
-- They also leave half of the rate, until the reserve's tokens are back.
local room = max(0, limits.burst - sums.burst.booked - ask.held.burst)
kept.rate = state.tokens < min(kept.burst, room) * MILLION and floor(limits.rate / 2) or 0

-- A slot or a token cannot be split. When more processes want one than there are, they take turns at the seats.
local function take_seat(kind, is_wanted)
  local line, old, new = lines[kind], me[kind], record[kind]
  local open = limits[kind] - max(sums[kind].seated, kept[kind] + sums[kind].yielders)
  if not is_wanted then
    redis.call('ZREM', line, id)
  elseif old.seated == 1 and (redis.call('ZCARD', line) < open or ask.owed[kind] or now < old.since + TURN) then
    new.seated, new.since = 1, old.since
  else
    state.tickets = state.tickets + 1
    redis.call('ZADD', line, 'NX', state.tickets, id)
    local place = redis.call('ZRANK', line, id)
    if place < open then
      redis.call('ZREM', line, id)
      new.seated, new.since = 1, now
    else
      retry = min(retry, SOON + floor(SOON * place / limits[kind]))
    end
  end
  is_crowded = is_crowded or redis.call('ZCARD', line) > 0
end

-- Those who want little get it, and the greedy divide the rest equally. What is taken away stays booked until the
-- process says that it has let go, since this reply may never reach it.
-- A click that waits behind calls which yield gets `for_click` if that is free, with or without a seat.
local function divide(kind, least_booked, for_click)
  local limit, others, new, want, granted = limits[kind] - kept[kind], sums[kind], record[kind], ask.want[kind], 0
  local unbooked = limits[kind] - others.booked
  if new.seated == 1 then
    local free = max(0, min(unbooked, limit - others.yielding))
    local level = max((limit - others.modest) / (others.greedy + 1), limit / (others.seated + 1))
    if is_careful then level = min(level, floor(limit / ask.processes)) end
    local due = min(want, max(1, floor(level)))
    granted = due
    if others.short == 0 then granted = max(due, min(want, ceil(level))) end
    -- Room to grow without asking, while nobody else has a use for it.
    if others.short + others.greedy == 0 and not is_careful then
      granted = max(granted, floor(min(limit / (others.seated + 2), free / 2)))
    end
    granted = min(granted, free)
    if want < level then new.modest = want else new.greedy = 1 end
    if granted < due then new.short, retry = 1, SOON end
  end
  if for_click and for_click <= unbooked then granted = max(granted, for_click) end
  if granted < ask.held[kind] and (others.short > 0 or is_crowded) then retry = SOON end
  new.booked = max(granted, ask.held[kind], least_booked)
  if reserve.leaves > 0 then new.yielding, new.yielders = new.booked, new.seated end
  return granted
end

local granted = {}
take_seat('slots', ask.want.slots > 0)
local has_click = reserve.click and ask.want.slots > 0
local may_draw = has_click and reserve.yielding + sums.slots.yielding > 0
granted.slots = divide('slots', ask.running, may_draw and reserve.yielding + 1)
record.slots.yielding = max(record.slots.yielding, reserve.yielding)
-- A call inside a running operation needs a token and no slot.
local can_start = granted.slots + ask.running > 0
take_seat('burst', ask.want.burst > 0 and can_start)
may_draw = has_click and can_start and me.burst.yielding + sums.burst.yielding > 0 and state.tokens >= MILLION
record.rate.seated = record.burst.seated
granted.burst, granted.rate = divide('burst', 0, may_draw and ask.held.burst + 1), divide('rate', 0)

state.tokens = state.tokens + min(ask.tokens, max(0, me.burst.booked - ask.held.burst) * MILLION)
local tokens = min(max(0, floor(state.tokens) - kept.burst * MILLION), max(0, granted.burst - ask.held.burst) * MILLION)
state.tokens = state.tokens - tokens

-- The process that has been refused for longest has a claim, which the others must leave to it. Clicks come first.
local function grant_quota(quota, limit, free, mine)
  local claim, since = quota.claim, now - mine.waited
  if claim and (claim.id == id or claim.ends <= now) then claim = nil end
  quota.claim = claim
  local need = min(mine.need, limit)
  local is_ahead = not claim or (claim.yields and not mine.yields)
    or (claim.yields == mine.yields and since < claim.since)
  local left = is_ahead and 0 or claim.need
  if mine.yields and free < limit then left = left + floor(limit / 10) end
  if free - left >= need then
    return min(mine.want, max(need, floor((free - left) / (sums.active + 1)))), not is_ahead
  end
  if need > 0 and is_ahead then
    quota.claim = { id = id, since = since, need = need, yields = mine.yields, ends = now + CLAIM }
  end
  for at = 1, need > 0 and #quota.log or 0, 2 do
    free = free + quota.log[at + 1]
    if free - left >= need then
      retry = min(retry, ceil(quota.log[at] + quota.per - now))
      break
    end
  end
  return 0, not is_ahead
end

local quotas, lifetime = {}, limits.burst * MILLION / limits.rate * 1000
for name in pairs(limits.quotas) do state.quotas[name] = state.quotas[name] or { log = {} } end
for name, quota in pairs(state.quotas) do
  local in_force, mine = limits.quotas[name], not is_forgotten and ask.quotas[name]
  quota.per = in_force and in_force.per or quota.per
  for _, spent in ipairs(mine and mine.spent or {}) do
    if spent.number > me.number then spend(quota, now - spent.ago, spent.amount) end
  end
  local log, used = {}, 0
  for at = 1, #quota.log, 2 do
    if quota.log[at] + quota.per > now then
      log[#log + 1], log[#log + 2], used = quota.log[at], quota.log[at + 1], used + quota.log[at + 1]
    end
  end
  quota.log = log
  local others, booked = sums.quotas[name] or 0, mine and mine.held or 0
  if in_force then
    local free = max(0, in_force.limit - used - others - booked)
    local more, claimed = 0, false
    if mine then more, claimed = grant_quota(quota, in_force.limit, free, mine) end
    booked = booked + more
    local limit, per = in_force.limit, in_force.per
    quotas[name] = { limit = limit, per = per, share = min(booked, limit), free = free - more, claimed = claimed }
  end
  if booked > 0 then record.quotas[name] = booked end
  if others + booked + used > 0 then
    lifetime = max(lifetime, quota.per + ceil(quota.per / MOMENTS))
  elseif not in_force then
    state.quotas[name], sums.quotas[name] = nil, nil
  end
end

if ask.resume then state.paused, state.resumes = 0, state.resumes + 1 end
state.paused = max(state.paused, now + ask.pause)
local pause, rivals = ceil(state.paused - now), sums.active

count(record, 1)
fill_pool(0)
redis.call('HSET', records, 'state', cmsgpack.pack(state), id, cmsgpack.pack(record))
redis.call('ZADD', lapses, now + LAPSE, id)
-- By then the bucket is full, the quotas are whole and the pause is over, just as in a state that is new.
lifetime = string.format('%.0f', min(ceil(max(lifetime, pause)), 1e11) + LAPSE)
for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, lifetime) end

return cjson.encode({ granted = {
  number = ask.number, now = ceil(now), epoch = state.epoch, retry = retry,
  processes = processes, rivals = rivals, crowded = is_crowded, disputed = opinions > 1,
  limits = { slots = limits.slots, burst = limits.burst, rate = limits.rate },
  share = granted, tokens = tokens, quotas = quotas, pause = pause, resumes = state.resumes,
} })
