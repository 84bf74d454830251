// Minutes of heavy use of stand-ins for real APIs, whose requests and replies take random times and overtake each other.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import fc from 'fast-check'
import { fakeTime, openCoordinator, track } from '../support/coordinator.mjs'
import { left } from '../support/limited.mjs'
import { range } from '../support/scene.mjs'

const EPOCH = 1_600_000_000_000
const ORIGIN = 'http://127.0.0.1'

/** `judge(now, path, body)` gives the status and headers. `send(path, options, body)` goes through `asFetch`. */
function standIn(t, judge, { service, ...options } = {}) {
  const { clock, advance } = fakeTime(t)
  const delays = fc.sample(fc.integer({ min: 5, max: 80 }), { numRuns: 997, seed: 1 })
  let trips = 0
  const travel = () => new Promise((resolve) => setTimeout(resolve, delays[trips++ % delays.length]))
  const seen = { accepted: 0, refused: 0 }
  async function fetch(url, { body }) {
    await travel()
    const { status = 200, headers } = judge(clock(), new URL(url).pathname, body && String(Buffer.from(body)))
    seen[status === 200 ? 'accepted' : 'refused']++
    const date = new Date(EPOCH + clock()).toUTCString()
    await travel()
    return new Response(null, { status, headers: { date, ...headers } })
  }
  const lanes = { sync: { yields: true, rank: 9, maxQueued: Infinity } }
  const api = { baseUrl: ORIGIN, fetch, concurrency: 6, ...service }
  const coord = openCoordinator(t, { clock, lanes, services: { api }, ...options })
  const send = (path, call, body) =>
    track(coord.asFetch({ lane: 'open', ...call })(ORIGIN + path, body && { method: 'POST', body }))
  return { send, seen, advance }
}

/** A window that opens with its first call. */
function fixedWindow(limit, millis) {
  let window = { used: 0, end: 0 }
  return (now) => {
    if (now >= window.end) window = { used: 0, end: now + millis }
    return { isOver: ++window.used > limit, remaining: Math.max(0, limit - window.used), end: window.end }
  }
}

test('like GitHub: a sync over ever new paths leaves room for clicks and searches, and goes on after the hour', async (t) => {
  const windows = { core: fixedWindow(200, 3_600_000), search: fixedWindow(30, 60_000) }
  const judge = (now, path) => {
    const [name, limit] = path === '/search' ? ['search', 30] : ['core', 200]
    const { isOver, remaining, end } = windows[name](now)
    return {
      status: isOver ? 403 : 200,
      headers: left(remaining, { name, limit, resetIn: Math.ceil((EPOCH + end) / 1e3) }),
    }
  }
  const { send, seen, advance } = standIn(t, judge, { maxPause: 3_600_000 })
  range(300).forEach((index) => send(`/repos/${index}`, { lane: 'sync', route: 'core' }))
  await advance(3_000_000)
  assert.deepEqual(seen, { accepted: 180, refused: 0 })
  const clicks = [send('/user', { route: 'core' }), send('/search', { route: 'search' })]
  await advance(160)
  assert.deepEqual(
    clicks.map(({ value }) => value?.status),
    [200, 200],
  )
  await advance(620_000)
  assert.deepEqual(seen, { accepted: 302, refused: 0 })
})

test('like Discord: each channel is used in full, and a quiet one does not wait', async (t) => {
  const windows = {}
  const judge = (now, path) => {
    const { isOver, remaining, end } = (windows[path] ??= fixedWindow(5, 5_000))(now)
    const own = { 'x-ratelimit-reset-after': (end - now) / 1_000, 'x-ratelimit-bucket': 'ab12' }
    return { status: isOver ? 429 : 200, headers: { ...left(remaining, { limit: 5 }), ...own } }
  }
  const { send, seen, advance } = standIn(t, judge, { service: { defaultRoute: { concurrency: 1 } } })
  const post = (channel) => send(`/channels/${channel}`, { route: `${channel}` })
  range(150).forEach((index) => post(index % 3))
  await advance(3_000)
  const quiet = post('quiet')
  await advance(160)
  assert.equal(quiet.state, 'resolved')
  await advance(46_840)
  assert.deepEqual(seen, { accepted: 151, refused: 0 })
})

test('like a language model: tokens that refill are spent as they come', async (t) => {
  const [limit, perMilli] = [30_000, 0.5]
  const bucket = { level: limit, at: 0 }
  const judge = (now, _, body) => {
    Object.assign(bucket, { level: Math.min(limit, bucket.level + (now - bucket.at) * perMilli), at: now })
    const isOver = bucket.level < Number(body)
    if (!isOver) bucket.level -= Number(body)
    const headers = {
      'x-ratelimit-limit-tokens': limit,
      'x-ratelimit-remaining-tokens': Math.floor(bucket.level),
      'x-ratelimit-reset-tokens': `${Math.ceil((limit - bucket.level) / perMilli)}ms`,
    }
    return { status: isOver ? 429 : 200, headers }
  }
  const { send, seen, advance } = standIn(t, judge)
  const costs = fc.sample(fc.integer({ min: 10, max: 3_000 }), { numRuns: 200, seed: 2 })
  for (const tokens of costs) send('/chat', { cost: { tokens } }, `${tokens}`)
  const leastTime = (costs.reduce((sum, tokens) => sum + tokens) - limit) / perMilli
  await advance(1.05 * leastTime)
  assert.deepEqual(seen, { accepted: 200, refused: 0 })
})

test('a sliding window, which gives back one call at a time, never has to refuse', async (t) => {
  let times = []
  const judge = (now) => {
    times = times.filter((at) => at > now - 10_000)
    const isOver = times.length >= 20
    if (!isOver) times.push(now)
    const ratelimit = `"a";r=${20 - times.length};t=${Math.ceil((times[0] + 10_000 - now) / 1_000)}`
    return { status: isOver ? 429 : 200, headers: { ratelimit, 'ratelimit-policy': '"a";q=20;w=10' } }
  }
  const { send, seen, advance } = standIn(t, judge)
  range(200).forEach(() => send('/'))
  await advance(110_000)
  assert.deepEqual(seen, { accepted: 200, refused: 0 })
})

test('with no routes, a window over ever new paths never has to refuse', async (t) => {
  const window = fixedWindow(30, 4_000)
  const judge = (now) => {
    const { isOver, remaining, end } = window(now)
    return {
      status: isOver ? 429 : 200,
      headers: left(remaining, { limit: 30, resetIn: Math.ceil((end - now) / 1_000) }),
    }
  }
  const { send, seen, advance } = standIn(t, judge)
  range(300).forEach((index) => send(`/items/${index}`))
  await advance(42_000)
  assert.deepEqual(seen, { accepted: 300, refused: 0 })
})

test("through asFetch, classify sees a 429's body, and can tell that the credit is gone", async (t) => {
  const fetch = async () => Response.json({ error: { code: 'insufficient_quota' } }, { status: 429 })
  const classify = ({ data }) => (data.error.code === 'insufficient_quota' ? { pause: 0, retryable: false } : undefined)
  const coord = openCoordinator(t, { services: { api: { baseUrl: ORIGIN, retry: 3, fetch, classify } } })
  assert.equal((await coord.asFetch({ lane: 'open' })(ORIGIN)).status, 429)
  const { services, traffic } = coord.stats()
  assert.deepEqual([services.api.pausedFor, traffic[0].started], [0, 1])
})
