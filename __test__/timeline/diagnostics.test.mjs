import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { openCoordinator, settle, track } from '../support/coordinator.mjs'
import { listen } from '../support/events.mjs'
import { aborter, openScene } from '../support/scene.mjs'
import { serve } from '../support/server.mjs'

const details = (events) => events.map(({ time: _, coordinator: _c, flight: _f, ...rest }) => rest)
const NO_TRAFFIC = {
  started: 0,
  joined: 0,
  cacheHits: 0,
  cooldownSkips: 0,
  staleDropped: 0,
  queueRejected: 0,
  retried: 0,
}

test("a flight's life is told in order, each event with the label of its own call", async (t) => {
  const { coord, call, fail, finish, advance, read } = openScene(t)
  const { events } = listen(t)
  const shared = { service: 'chat', key: 'k', ttl: 1_000 }
  const before = performance.now()
  coord.pause('chat')
  call('work', { ...shared, label: 'first', retry: 1 })
  call('work', { ...shared, label: 'second' })
  await advance(40)
  coord.resume('chat')
  await fail('work')
  await advance(400)
  await finish('work')
  await read('k', 'new', { service: 'chat' })

  const { delay } = events.find(({ type }) => type === 'retried')
  const at = { lane: 'open', service: 'chat' }
  assert.deepEqual(details(events), [
    { type: 'pause', service: 'chat', duration: Infinity },
    { type: 'queued', ...at, label: 'first', waitingOn: 'pause' },
    { type: 'joined', ...at, label: 'second' },
    { type: 'resume', service: 'chat' },
    { type: 'started', ...at, label: 'first', attempt: 1, waited: 40, waitedOn: 'pause' },
    { type: 'retried', ...at, label: 'first', delay },
    { type: 'started', ...at, label: 'first', attempt: 2, waited: 0 },
    { type: 'settled', ...at, label: 'first', outcome: 'success' },
    { type: 'cache-hit', ...at, stale: false },
  ])
  assert.ok(delay > 150 && delay < 350)
  assert.equal(new Set(events.flatMap(({ flight }) => flight ?? [])).size, 1)
  assert.ok(events.every(({ time }) => time >= before && time <= performance.now()))
})

for (const [blocker, lane, service] of [
  ['lane-slot', { concurrency: 1 }, {}],
  ['lane-rate', { startsPerSecond: 10, burst: 1 }, {}],
  ['service-slot', {}, { concurrency: 1 }],
  ['service-rate', {}, { startsPerSecond: 10, burst: 1 }],
  ['reserve', { yields: true }, { concurrency: 2 }],
  ['pause', {}, {}],
]) {
  test(`a wait on ${blocker} is named when it begins and when it ends`, async (t) => {
    const { coord, call, finish, advance } = openScene(t, { lanes: { open: lane }, services: { chat: service } })
    call('first', { service: 'chat' })
    if (blocker === 'pause') coord.pause('chat', 100)
    const { ofType } = listen(t)
    call('second', { service: 'chat' })
    await advance(100)
    await finish('first')
    const [[{ waitingOn }], [{ waited, waitedOn }]] = [ofType('queued'), ofType('started')]
    assert.deepEqual([waitingOn, waitedOn, waited], [blocker, blocker, 100])
  })
}

test('a start names what held it back for longest', async (t) => {
  const { coord, call, finish, advance } = openScene(t, { lanes: { open: { concurrency: 1 } } })
  call('first')
  const { ofType } = listen(t)
  call('second', { service: 'chat' })
  await advance(10)
  coord.pause('chat', 500)
  await finish('first')
  await advance(500)
  assert.deepEqual(
    ofType('started').map(({ waited, waitedOn }) => [waited, waitedOn]),
    [[510, 'pause']],
  )
})

test('each way that a flight ends is told, under a number that is never used again', async (t) => {
  const { coord, call, fail, finish } = openScene(t)
  const { ofType } = listen(t)
  const { signal, abort } = aborter()
  const labelled = (label, options) => call(label, { label, ...options })
  labelled('success')
  await finish('success')
  labelled('failure')
  await fail('failure')
  labelled('aborted', { signal })
  abort()
  coord.configure({ lanes: { open: { maxQueued: 1 } } })
  coord.pause()
  labelled('displaced', { service: 'chat', priority: 'background' })
  labelled('stale-account', { service: 'chat' })
  labelled('one too many', { service: 'chat' })
  coord.logout()
  labelled('closed')
  coord.close()

  const outcomes = ['success', 'failure', 'aborted', 'displaced', 'stale-account', 'closed']
  assert.deepEqual(
    ofType('settled').map(({ label, outcome }) => [label, outcome]),
    outcomes.map((each) => [each, each]),
  )
  assert.equal(new Set(ofType('settled').map(({ flight }) => flight)).size, 6)
  assert.deepEqual(details([...ofType('pause'), ...ofType('refused'), ...ofType('scope-ended')]), [
    { type: 'pause', duration: Infinity },
    { type: 'refused', lane: 'open', service: 'chat', label: 'one too many' },
    { type: 'scope-ended' },
  ])
})

test('a stale hit says so', async (t) => {
  const { read, advance } = openScene(t)
  const terms = { ttl: 10, staleWhileRevalidate: 100, label: 'feed' }
  await read('k', 1, terms)
  await advance(10)
  const { ofType } = listen(t)
  await read('k', 2, terms)
  assert.deepEqual(details(ofType('cache-hit')), [{ type: 'cache-hit', lane: 'open', label: 'feed', stale: true }])
})

test('events say which coordinator they are from', (t) => {
  const { events } = listen(t)
  const [first, second] = [openCoordinator(t), openCoordinator(t)]
  for (const coord of [first, second, first]) coord.resume()
  const [{ coordinator }] = events
  assert.deepEqual(
    events.map((event) => event.coordinator - coordinator),
    [0, 1, 0],
  )
})

test('stats count flights by lane and service, and each thing that befell a call', async (t) => {
  const { coord, call, calls, fail, read, advance } = openScene(t, {
    lanes: { open: { concurrency: 1, maxQueued: 1 } },
  })
  const service = 'chat'
  for (let turn = 0; turn < 3; turn++) await read('cached', 'x'.repeat(1_000), { service })
  call('failing', { service, key: 'cooled', cooldown: 5_000, retry: 1 })
  await fail('failing')
  await advance(400)
  await fail('failing')
  calls(4, 'skipped', { service, key: 'cooled', cooldown: 5_000 })
  calls(6, 'running', { service, key: 'shared', scope: 'room' })
  calls(8, 'queued or refused', { service, scope: 'room' })
  coord.pause(service, 300)
  coord.pause('offline')

  const { lanes, services, cache } = coord.stats()
  assert.deepEqual(
    [lanes.open, lanes.auth],
    [
      { running: 1, queued: 1 },
      { running: 0, queued: 0 },
    ],
  )
  assert.deepEqual(services, {
    chat: { running: 1, queued: 1, pausedFor: 300 },
    offline: { running: 0, queued: 0, pausedFor: Infinity },
  })
  assert.ok(cache.entries === 1 && cache.bytes >= 1_000 && cache.bytes < 2_000)
  coord.endScope('room')
  const counts = {
    started: 4,
    joined: 5,
    cacheHits: 2,
    cooldownSkips: 4,
    staleDropped: 7,
    queueRejected: 7,
    retried: 1,
  }
  assert.deepEqual(coord.stats().traffic, [{ lane: 'open', service, ...counts }])
})

test('traffic with no lane or service has neither field', async (t) => {
  const coord = openCoordinator(t)
  await coord.run({ operation() {} })
  assert.deepEqual(coord.stats().traffic, [{ ...NO_TRAFFIC, started: 1 }])
})

test('no event, error or statistic holds a key, a query, a header value or an account id', async (t) => {
  const server = await serve(t, (hit) => {
    if (hit.url.startsWith('/cut')) hit.req.socket.destroy()
    else if (hit.url.startsWith('/throttled'))
      hit.reply('no', { status: 429, headers: { 'retry-after': '0', 'set-cookie': 'SECRET' } })
    else if (!hit.url.startsWith('/held')) hit.reply('{', { headers: { 'content-type': 'application/json' } })
  })
  const { coord, advance } = openScene(t, {
    services: { chat: { baseUrl: `${server.url}/held`, headers: { 'x-app': 'SECRET' } }, full: { maxQueued: 0 } },
  })
  const { events } = listen(t)
  const account = coord.login('SECRET', { services: ['chat'], headers: { authorization: 'SECRET' } })
  const secrets = { query: { q: 'SECRET' }, headers: { 'x-own': 'SECRET' } }
  const request = (path, call) =>
    track(
      coord.request({
        lane: 'open',
        url: `${server.url}${path}?token=SECRET`,
        key: ['SECRET', path],
        ...secrets,
        ...call,
      }),
    ).done
  const thrownBy = (misuse) => track(Promise.resolve().then(misuse)).done

  const held = [request('/held/timeout', { timeout: 5 }), request('/held/logout')]
  await server.hit(1)
  await advance(5)
  coord.pause('full')
  const failures = await Promise.all([
    ...['/cut', '/throttled', '/broken'].map((path) => request(path)),
    request('/large', { maxBytes: 0 }),
    request('/', { service: 'full' }),
    request('/', { lane: 'write' }),
    request('/', { url: 'no url?token=SECRET' }),
    request('/', { query: 'token=SECRET' }),
    request('/', { headers: { 'x-own': 'SECRET\n1' } }),
    request('/', { key: ['SECRET', Symbol('SECRET')] }),
    request('/', { key: { SECRET: 'SECRET' } }),
    request('/', { scope: { id: 'SECRET' } }),
    request('/', { invalidates: 'SECRET' }),
    thrownBy(() => coord.login(['SECRET'])),
    thrownBy(() => coord.invalidate({ SECRET: 1 })),
    thrownBy(() => coord.invalidate('k', 'SECRET')),
    thrownBy(() => coord.batch({ key: 'SECRET', load: () => 'SECRET' }).get('SECRET')),
  ])
  const stats = coord.stats()
  coord.logout()
  failures.push(...(await Promise.all(held)), await request('/', { scope: account }))
  await settle()

  for (const { state } of failures) assert.equal(state, 'rejected')
  assert.ok(events.length > 10)
  for (const told of [...events, stats, ...failures.map(({ error }) => error)]) {
    assert.doesNotMatch(inspect(told, { depth: Infinity }), /SECRET/)
  }
})
