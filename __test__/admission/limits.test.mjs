import assert from 'node:assert/strict'
import { test } from 'node:test'
import { mediaPools } from 'arkme-coordinator'
import { settle, UNLIMITED } from '../support/coordinator.mjs'
import { aborter, defaultScene, openScene, range, total } from '../support/scene.mjs'
import { serve } from '../support/server.mjs'

const NO_RATE = { startsPerSecond: Infinity, burst: Infinity }

for (const [name, concurrency, rate, burst, maxQueued, where = { lane: name }] of [
  ['auth', 1, 4, 4, 16],
  ['write', 4, 5, 8, 128],
  ['interactive-read', 4, 6, 10, 128],
  ['background-read', 2, 2, 4, 256],
  ['image', 4, 8, 12, 256],
  ['a service', 6, 8, 12, 512, { lane: 'wide', service: 'undeclared' }],
]) {
  test(`${name} runs ${concurrency} at once and queues ${maxQueued}`, async (t) => {
    const { calls, started } = defaultScene(t, { lanes: { wide: UNLIMITED } })
    const made = calls(concurrency + maxQueued + 1, 'a', where)
    assert.equal((await started()).length, concurrency)
    assert.equal(made.at(-2).state, 'pending')
    assert.equal(made.at(-1).error.code, 'ERR_QUEUE_FULL')
  })

  test(`${name} starts a burst of ${burst}, then ${rate} a second`, async (t) => {
    const { coord, calls, advance } = defaultScene(t, { lanes: { wide: UNLIMITED } })
    calls(concurrency + 16, 'a', { ...where, operation() {} })
    await settle()
    assert.equal(total(coord, 'started'), burst)
    await advance(999)
    assert.equal(total(coord, 'started'), burst + rate - 1)
    await advance(1)
    assert.equal(total(coord, 'started'), burst + rate)
  })
}

test('a built-in lane is patched field by field', async (t) => {
  const { coord, calls } = defaultScene(t, { lanes: { auth: { concurrency: 100, burst: undefined } } })
  calls(100, 'a', { lane: 'auth' })
  assert.deepEqual(coord.stats().lanes.auth, { running: 4, queued: 16 })
})

test('an added lane has no limit but those it names, and a queue of 1,024', (t) => {
  const { coord, calls } = defaultScene(t, { lanes: { free: {}, narrow: { concurrency: 1 } } })
  calls(1_100, 'a', { lane: 'free' })
  calls(1_100, 'b', { lane: 'narrow' })
  assert.deepEqual(coord.stats().lanes.free, { running: 1_100, queued: 0 })
  assert.deepEqual(coord.stats().lanes.narrow, { running: 1, queued: 1_024 })
})

test("an added lane's burst is one second's starts, and at least one", (t) => {
  const { coord, calls } = defaultScene(t, { lanes: { quick: { startsPerSecond: 7 }, slow: { startsPerSecond: 0.1 } } })
  calls(9, 'a', { lane: 'quick' })
  calls(9, 'b', { lane: 'slow' })
  assert.deepEqual([coord.stats().lanes.quick.running, coord.stats().lanes.slow.running], [7, 1])
})

test('at two starts a second the next token is there at exactly 500 ms', async (t) => {
  const { calls, advance, clock } = openScene(t, { lanes: { open: { startsPerSecond: 2, burst: 1 } } })
  const times = []
  calls(4, 'a', { operation: () => times.push(clock()) })
  await advance(5_000)
  assert.deepEqual(times, [0, 500, 1_000, 1_500])
})

test('a call that its service holds back takes nothing from its lane', async (t) => {
  const { call, started } = openScene(t, {
    lanes: { open: { concurrency: 2, startsPerSecond: 1, burst: 2 } },
    services: { busy: { concurrency: 1 } },
  })
  call('first', { service: 'busy' })
  call('held back', { service: 'busy' })
  call('elsewhere', { service: 'idle' })
  assert.deepEqual(await started(), ['first', 'elsewhere'])
})

test('hits, joins, cooldown skips and refusals spend no token', async (t) => {
  const lanes = { open: { concurrency: 1, startsPerSecond: 0.001, burst: 4, maxQueued: 0 } }
  const { call, fail, finish, read, started } = openScene(t, { lanes })
  await read('cached', 1)
  call('failing', { key: 'cool', cooldown: 1_000 })
  await fail('failing')
  call('shared', { key: 'shared' })
  call('hit', { key: 'cached', ttl: 1_000 })
  call('join', { key: 'shared' })
  call('skip', { key: 'cool', cooldown: 1_000 })
  call('refused')
  await finish('shared')
  call('last token')
  await finish('last token')
  call('no token')
  assert.deepEqual(await started(), ['failing', 'shared', 'last token'])
})

test('calls aborted in the queue give their room back at once and spend no token', async (t) => {
  const { call, calls, advance, started } = openScene(t, { lanes: { open: { startsPerSecond: 1, maxQueued: 10 } } })
  const { signal, abort } = aborter()
  call('first')
  calls(10, 'aborted', { signal })
  abort()
  call('next')
  await advance(1_000)
  assert.deepEqual(await started(), ['first', 'next'])
})

test('a request belongs to the service with the longest base URL over it, or else to its origin', async (t) => {
  const { url } = await serve(t, (hit) => hit.reply({}))
  const { coord } = openScene(t, { services: { api: { baseUrl: `${url}/api` }, v2: { baseUrl: `${url}/api/v2` } } })
  for (const path of ['/api/a', '/api/v2/a', '/api/v2', '/api/v22', '/apiary']) {
    await coord.request({ lane: 'open', url: url + path })
  }
  await coord.request({ lane: 'open', url: `${url}/api/a`, service: 'undeclared' })
  const starts = Object.fromEntries(coord.stats().traffic.map(({ service, started }) => [service, started]))
  assert.deepEqual(starts, { api: 2, v2: 2, [url]: 1, undeclared: 1 })
})

test('a run with no service answers to its lane alone', async (t) => {
  const { coord, calls, started } = openScene(t, { defaultService: { concurrency: 1 } })
  coord.pause()
  calls(20, 'a')
  assert.equal((await started()).length, 20)
})

test('a service keeps its settings whatever characters its name has', (t) => {
  const names = ['聊天', '💬', 'a\0b', '__proto__']
  const { coord, calls } = openScene(t, {
    services: Object.fromEntries(names.map((name) => [name, { concurrency: 1 }])),
  })
  for (const service of names) calls(2, 'a', { service })
  for (const name of names) assert.deepEqual(coord.stats().services[name], { running: 1, queued: 1, pausedFor: 0 })
})

test('media pools run 10, 5 and 25 at one service, with no rate limit and a deep queue', async (t) => {
  const { coord, calls, starts } = defaultScene(t, mediaPools())
  for (const lane of ['metadata', 'content', 'thumbnails']) calls(1_100, lane, { lane, service: 'drive' })
  const { metadata, content, thumbnails } = coord.stats().lanes
  assert.deepEqual([metadata.running, content.running, thumbnails.running], [10, 5, 25])
  assert.equal(coord.stats().services.drive.queued, 3_260)
  assert.equal(mediaPools().lanes.content.maxQueued, 1_000_000)
  await settle()
  for (const { resolve } of starts) resolve()
  await settle()
  assert.equal(starts.length, 80)
})

test('a media pool can be resized, never lends, and obeys a pause', async (t) => {
  const { coord, calls, started } = defaultScene(t, mediaPools({ contentConcurrency: 2 }))
  coord.pause('drive')
  calls(5, 'a', { lane: 'content', service: 'drive' })
  assert.deepEqual(await started(), [])
  coord.resume('drive')
  assert.deepEqual(await started(), ['a', 'a'])
})

test('configure takes effect at once and keeps the limits that it does not name', (t) => {
  const { coord, calls } = openScene(t, { lanes: { open: { concurrency: 1, maxQueued: 5 } } })
  calls(6, 'a', { service: 'chat' })
  coord.configure({ lanes: { open: { concurrency: 4 } }, services: { chat: { concurrency: 3 } } })
  assert.deepEqual(coord.stats().lanes.open, { running: 3, queued: 3 })
  calls(6, 'b', { service: 'chat' })
  assert.deepEqual(coord.stats().lanes.open, { running: 3, queued: 5 })
})

test('configure grants no free burst', async (t) => {
  const { coord, calls, advance, started } = openScene(t, { lanes: { open: { startsPerSecond: 1, burst: 2 } } })
  calls(10, 'a')
  coord.configure({ lanes: { open: { startsPerSecond: 10, burst: 100 } } })
  assert.equal((await started()).length, 2)
  await advance(100)
  assert.equal((await started()).length, 3)
})

test('lowering the limits loses no queued call', async (t) => {
  const { coord, call } = openScene(t, { lanes: { open: { ...NO_RATE, concurrency: 3 } } })
  const made = range(10).map((index) => call('a', { operation: () => index }))
  coord.configure({ lanes: { open: { concurrency: 1, maxQueued: 0 } } })
  await settle()
  assert.deepEqual(
    made.map(({ value }) => value),
    range(10),
  )
})

test('a configure with one bad limit changes nothing', (t) => {
  const { coord, calls } = openScene(t, { lanes: { open: { concurrency: 1 } } })
  assert.throws(
    () => coord.configure({ lanes: { open: { concurrency: 5 } }, services: { a: { burst: 0 } } }),
    RangeError,
  )
  calls(2, 'a')
  assert.equal(coord.stats().lanes.open.running, 1)
})
