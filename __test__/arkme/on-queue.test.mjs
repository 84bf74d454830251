// The drop-in's `onQueue`.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { dropIn, ROOMY } from '../support/drop-in.mjs'
import { aborter } from '../support/scene.mjs'

const PLACE = { lane: 'interactive-read', service: 'chat' }
const AGAIN = { maxAttempts: 2, deadlineMs: 1e6, delay: () => 100, exhausted: (error) => error, timeout() {} }

function listener() {
  const events = []
  return { events, onQueue: (event, detail) => events.push({ event, ...detail }) }
}

test('a call that starts at once has entered and started when run returns', (t) => {
  const [{ call }, { events, onQueue }] = [dropIn(t), listener()]
  call('a', { scope: 'secret', key: 'secret', route: 'secret', onQueue })
  assert.deepEqual(events, [
    { event: 'enter', ...PLACE, queueLength: 1, laneQueued: 0, serviceQueued: 0, laneActive: 0, serviceActive: 0 },
    { event: 'start', ...PLACE, queueWaitMs: 0, queueLength: 0, blockedBy: '' },
  ])
})

test('the queue counts all who wait, and the lane and the service only other transports', async (t) => {
  const [{ call, end, advance }, { events, onQueue }] = [dropIn(t, { maxConcurrent: 3 }), listener()]
  for (const name of ['only', 'only waits']) call(name, { route: 'r', admission: 'route-only' })
  call('running')
  call('same lane', { service: 'other' })
  call('same lane', { service: 'other' })
  for (const lane of ['image', 'image', 'interactive-read']) call(`${lane} waits`, { lane })
  call('a', { onQueue })
  await end('running')
  await advance(70)
  await end('interactive-read waits')
  assert.deepEqual(events, [
    { event: 'enter', ...PLACE, queueLength: 5, laneQueued: 1, serviceQueued: 3, laneActive: 3, serviceActive: 1 },
    { event: 'start', ...PLACE, queueWaitMs: 70, queueLength: 3, blockedBy: 'pool-concurrency' },
  ])
})

for (const [name, stop] of Object.entries({
  'its caller': ({ abort }) => abort(),
  'the end of its scope': ({ coord }) => coord.invalidateScope('user'),
  dispose: ({ coord }) => coord.dispose(),
})) {
  test(`an abort in the queue by ${name} is told at once, and one of a running call is not`, async (t) => {
    const [scene, { events, onQueue }] = [{ ...dropIn(t), ...aborter() }, listener()]
    for (const name of ['running', 'queued']) scene.call(name, { lane: 'auth', signal: scene.signal, onQueue })
    await scene.advance(30)
    stop(scene)
    const cancel = { event: 'cancel', lane: 'auth', service: 'chat', queueWaitMs: 30, blockedBy: 'lane-concurrency' }
    assert.deepEqual(events.slice(3), [cancel])
  })
}

test('a joiner hears of its join and nothing else', async (t) => {
  const [{ call, end }, first, joiner] = [dropIn(t, { maxConcurrent: 1 }), listener(), listener()]
  call('busy')
  call('a', { lane: 'background-read', key: 'k', onQueue: first.onQueue })
  call('b', { key: 'k', onQueue: joiner.onQueue })
  assert.equal(joiner.events.length, 1)
  await end('busy')
  assert.deepEqual(joiner.events, [{ event: 'join', ...PLACE }])
  assert.deepEqual(
    first.events.map(({ event, lane }) => `${event} ${lane}`),
    ['enter background-read', 'start interactive-read'],
  )
})

test('hits, cooldown skips and refusals give no event', async (t) => {
  const [{ call, read, failing }, { events, onQueue }] = [dropIn(t, { maxConcurrent: 1, maxQueued: 1 }), listener()]
  await read('cached', 1)
  await failing({ key: 'cooled', failureCooldownMs: 1_000 })
  for (const name of ['running', 'queued']) call(name)
  const calls = await Promise.all(['cached', 'cooled', 'refused'].map((key) => call(key, { key, onQueue }).done))
  assert.deepEqual([calls.map(({ state }) => state), events], [['resolved', 'rejected', 'rejected'], []])
})

test('each attempt enters the queue, with a wait and reasons of its own', async (t) => {
  const [{ call, end, advance }, { events, onQueue }] = [dropIn(t, { maxConcurrent: 1 }), listener()]
  call('busy')
  call('a', { recovery: AGAIN, onQueue })
  await advance(5)
  await end('busy')
  await end('a', new Error('down'))
  await advance(100)
  assert.deepEqual(
    events.map(({ event, queueWaitMs, blockedBy }) => (event === 'start' ? [queueWaitMs, blockedBy] : event)),
    ['enter', [5, 'pool-concurrency'], 'enter', [0, '']],
  )
})

test('reasons that are seen together come in a fixed order, a slot and a token both', async (t) => {
  const tight = { maxConcurrent: 1, ratePerSecond: 1, burst: 1 }
  const limits = { laneLimits: { auth: tight }, defaultServiceLimit: tight, defaultRouteLimit: tight }
  const [{ call, end, coord }, { events, onQueue }] = [dropIn(t, { maxConcurrent: 1, ...limits }), listener()]
  const request = { lane: 'auth', route: 'r' }
  const recovery = { ...AGAIN, maxAttempts: 1, coolsRoute: () => true }
  call('first', { ...request, recovery, serviceCooldownMs: () => 100 })
  call('early', { ...request, onQueue })
  await end('first', new Error('slow down'))
  call('late', { ...request, onQueue })
  coord.dispose()
  assert.deepEqual(
    events.slice(2).map(({ blockedBy }) => blockedBy),
    [
      'pool-concurrency,lane-concurrency,lane-rate,service-concurrency,service-rate,route-concurrency,route-rate,' +
        'service-cooldown,route-cooldown',
      'lane-rate,service-rate,service-cooldown,route-rate,route-cooldown',
    ],
  )
})

test('reasons come each once, in order of first sight', async (t) => {
  const limits = { maxConcurrent: 2, defaultRouteLimit: { ...ROOMY, maxConcurrent: 1 } }
  const [{ call, end }, { events, onQueue }] = [dropIn(t, limits), listener()]
  call('on the route', { route: 'r' })
  call('a', { route: 'r', onQueue })
  for (const name of ['passing', 'passing again']) {
    call(name)
    await end(name)
  }
  await end('on the route')
  assert.equal(events[1].blockedBy, 'route-concurrency,pool-concurrency')
})

test('a flight that changes lane sees the reasons of its new lane, and no more of its old one', async (t) => {
  const laneLimits = { 'interactive-read': { maxConcurrent: 1 }, 'background-read': { burst: 1 } }
  const [{ call, end, advance }, { events, onQueue }] = [dropIn(t, { laneLimits }), listener()]
  call('on the route', { lane: 'write', route: 'r' })
  call('click')
  call('a', { lane: 'background-read', key: 'k', route: 'r', onQueue })
  call('joiner', { key: 'k' })
  call('spends the token', { lane: 'background-read' })
  await end('click')
  await end('on the route')
  await advance(200)
  assert.equal(events[1].blockedBy, 'route-concurrency,route-rate,lane-concurrency')
})

test('an onQueue that throws or calls back in harms no call', async (t) => {
  const { read } = dropIn(t)
  const inner = []
  const onQueue = (event) => assert.fail(inner.push(read(event, event)))
  assert.deepEqual([await read('k', 1, { onQueue }), await Promise.all(inner)], [1, ['enter', 'start']])
})
