// The drop-in's routes, and its lanes that follow their callers.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ArkmeRequestQueueOverflowError } from 'arkme-coordinator/arkme'
import { dropIn, ROOMY, WHERE } from '../support/drop-in.mjs'
import { aborter, range } from '../support/scene.mjs'

const ONLY = { route: 'r', admission: 'route-only' }
const ONE_AT_ONCE = { ...ROOMY, maxConcurrent: 1 }
const BACKGROUND = { lane: 'background-read' }

test('by default a route allows 1 at once, 5 starts a second with no burst, and a queue of 128', async (t) => {
  const { call, end, started, advance } = dropIn(t)
  const calls = range(130).map((name) => call(name, ONLY))
  await end(0)
  await advance(199)
  assert.deepEqual(await started(), [0])
  await advance(1_001)
  assert.deepEqual(await started(), [0, 1])
  assert.deepEqual([calls[128].state, calls[129].error.name], ['pending', 'ArkmeRequestQueueOverflowError'])
})

test('each scope and route has one budget, for all lanes and services and both admissions', async (t) => {
  const { call, end, started } = dropIn(t, { defaultRouteLimit: ONE_AT_ONCE })
  call('first', { route: 'r' })
  call('elsewhere', { route: 'r', lane: 'write', service: 'other' })
  call('only', { ...ONLY, lane: 'image' })
  call('other route', { route: 'r2' })
  call('other scope', { route: 'r', scope: 'bob' })
  assert.deepEqual(await started(), ['first', 'other route', 'other scope'])
  await end('first')
  await end('elsewhere')
  assert.deepEqual((await started()).slice(3), ['elsewhere', 'only'])
})

test("a transport needs its lane, its service and the total too, and the route's queue does not bind it", async (t) => {
  for (const limits of [
    { laneLimits: { 'interactive-read': { maxConcurrent: 1 } } },
    { defaultServiceLimit: { maxConcurrent: 1 } },
    { maxConcurrent: 1 },
  ]) {
    await t.test(Object.keys(limits)[0], async (t) => {
      const { call, started } = dropIn(t, { ...limits, defaultRouteLimit: { ...ROOMY, maxQueued: 1 } })
      const calls = range(4).map((name) => call(name, { route: 'r' }))
      assert.deepEqual([await started(), calls[3].state], [[0], 'pending'])
    })
  }
})

test('invalidateScope forgets routes, with their slots, tokens and pauses', async (t) => {
  const { coord, call, end, started } = dropIn(t)
  const recovery = { maxAttempts: 1, deadlineMs: 1e6, delay: () => 9_000, coolsRoute: () => true }
  const cooling = { recovery: { ...recovery, exhausted: (error) => error, timeout() {} } }
  call('paused', { route: 'a', ...cooling })
  call('held', { route: 'b', ...cooling })
  await end('paused', new Error('slow down'))
  coord.invalidateScope('user')
  call('new a', { route: 'a' })
  call('new b', { route: 'b' })
  assert.deepEqual(await started(), ['paused', 'held', 'new a', 'new b'])
})

test('route-only calls hold no slot of their lane, service or total, and count as started', async (t) => {
  const { coord, row } = dropIn(t, { maxConcurrent: 1, laneLimits: { auth: ONE_AT_ONCE } })
  const place = { ...WHERE, lane: 'auth' }
  const outer = (n) =>
    coord.run({ ...place, ...ONLY, route: `r${n}`, operation: () => coord.run({ ...place, operation: () => n }) })
  assert.deepEqual([await Promise.all(range(4).map(outer)), row('auth').started], [range(4), 8])
})

test("a route-only call is refused only by its route's queue, and takes no room in others", async (t) => {
  const { call, started } = dropIn(t, {
    maxConcurrent: 1,
    maxQueued: 1,
    defaultRouteLimit: { maxQueued: 2 },
    laneLimits: { 'interactive-read': { maxQueued: 1 } },
  })
  const calls = [call('only', ONLY), call('a', ONLY), call('transport'), call('b'), call('c', ONLY), call('d', ONLY)]
  assert.deepEqual(await started(), ['only', 'transport'])
  assert.deepEqual(
    calls.map(({ error }) => error instanceof ArkmeRequestQueueOverflowError),
    [false, false, false, false, false, true],
  )
})

test("a route-only call neither obeys nor causes a service's pause", async (t) => {
  const { failing, read } = dropIn(t, { defaultRouteLimit: ROOMY })
  await failing({ ...ONLY, serviceCooldownMs: () => 9_000 })
  await failing({ serviceCooldownMs: () => 9_000 })
  assert.equal(await read(undefined, 1, ONLY), 1)
})

test('its lane orders a route-only call', async (t) => {
  const { call, end, started } = dropIn(t, { defaultRouteLimit: ONE_AT_ONCE })
  for (const lane of ['write', 'image', 'background-read', 'auth']) call(lane, { ...ONLY, lane })
  call('transport', { route: 'r' })
  const order = ['write', 'auth', 'transport', 'background-read', 'image']
  for (const name of order) await end(name)
  assert.deepEqual(await started(), order)
})

test('calls inside a route-only call inherit nothing', async (t) => {
  const { call, started, signalOf } = dropIn(t, { defaultRouteLimit: ONE_AT_ONCE })
  const { signal, abort } = aborter()
  const operation = () => Promise.all([call('free').done, call('same route', { route: 'r' }).done])
  call('outer', { ...ONLY, signal, operation })
  assert.deepEqual(await started(), ['free'])
  abort()
  assert.equal(signalOf('free').aborted, false)
})

test('route-only with no route is a TypeError', async (t) => {
  const { read } = dropIn(t)
  for (const route of [undefined, '', ' ']) {
    await assert.rejects(read('k', 1, { ...ONLY, route }), { name: 'TypeError', message: /bounded route/ })
  }
})

test('a queued read moves up with an interactive caller, keeps its place and is not refused', async (t) => {
  const laneLimits = { 'interactive-read': { maxQueued: 1 } }
  const { call, end, started, row } = dropIn(t, { maxConcurrent: 1, laneLimits })
  call('busy', { lane: 'write' })
  call('earlier', BACKGROUND)
  call('shared', { ...BACKGROUND, key: 'k' })
  call('later')
  call('joiner', { key: 'k' })
  for (const name of ['busy', 'shared', 'later']) await end(name)
  assert.deepEqual([await started(), row().started], [['busy', 'shared', 'later', 'earlier'], 2])
})

test('a queued read moves down when its last interactive caller leaves, keeps its place and is not refused', async (t) => {
  const laneLimits = { 'background-read': { maxQueued: 2 } }
  const { call, end, started, row } = dropIn(t, { maxConcurrent: 1, laneLimits })
  const [first, second] = [aborter(), aborter()]
  call('busy', { lane: 'write' })
  call('earlier', BACKGROUND)
  call('shared', { key: 'k', signal: first.signal })
  call('kept up', { key: 'up', signal: first.signal })
  call('later', BACKGROUND)
  call('joiner', { key: 'k', signal: second.signal })
  call('joiner', { key: 'k', lane: 'write' })
  call('joiner', { key: 'up' })
  first.abort()
  second.abort()
  const order = ['busy', 'kept up', 'earlier', 'shared', 'later']
  for (const name of order) await end(name)
  assert.deepEqual([await started(), row('background-read').started], [order, 3])
})

test('a read that moves starts at once if its new lane has room, and other lanes never move', async (t) => {
  const laneLimits = { 'background-read': { maxConcurrent: 1 }, image: { maxConcurrent: 1 } }
  const { call, started } = dropIn(t, { laneLimits })
  for (const lane of ['background-read', 'image']) {
    call('busy', { lane })
    call(lane, { lane, key: lane })
    call('joiner', { key: lane })
  }
  assert.deepEqual(await started(), ['busy', 'background-read', 'busy'])
})

test('a running attempt keeps its slots and its row, and a later one takes the lane of that moment', async (t) => {
  const { call, end, started, row, advance } = dropIn(t, { laneLimits: { 'background-read': { maxConcurrent: 1 } } })
  const recovery = { maxAttempts: 3, deadlineMs: 1e6, delay: () => 10, exhausted: (error) => error, timeout() {} }
  const { signal, abort } = aborter()
  const counts = () => [row('background-read').started, row().started]
  call('shared', { ...BACKGROUND, key: 'k', recovery })
  call('joiner', { key: 'k', signal })
  call('next', BACKGROUND)
  assert.deepEqual([await started(), counts()], [['shared'], [1, 0]])
  await end('shared', new Error('down'))
  await end('next')
  await advance(10)
  assert.deepEqual(counts(), [2, 1])
  await end('shared', new Error('down'))
  abort()
  await advance(10)
  assert.deepEqual(counts(), [3, 1])
})
