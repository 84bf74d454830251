import assert from 'node:assert/strict'
import { test } from 'node:test'
import { HttpError } from 'arkme-coordinator'
import { until } from '../support/coordinator.mjs'
import { left, limited } from '../support/limited.mjs'
import { openScene } from '../support/scene.mjs'
import { overBothTransports } from '../support/transports.mjs'

const date = 'Fri, 15 Jan 2027 08:00:00 GMT'
const UNIX_DATE = Date.parse(date) / 1_000

overBothTransports((connect) => {
  for (const [name, status, headers, pause] of [
    ['a 429', 429, {}, 5_000],
    ['a 503', 503, {}, 5_000],
    ['a 529', 529, {}, 5_000],
    ['a 403 with Retry-After', 403, { 'retry-after': '7' }, 7_000],
    ['a 403 that says that nothing remains', 403, left(0, { resetIn: 8 }), 8_000],
    ['a 429 that says that plenty remains', 429, left(8), 5_000],
  ]) {
    test(`${name} pauses the service, and is retried`, async (t) => {
      const { send, api, started, advance } = await limited(t, { connect })
      const call = send('/', { retry: 1 })
      ;(await call.hit()).reply('', { status, headers })
      await until(() => api().queued === 1)
      assert.equal(api().pausedFor, pause)
      await advance(pause - 1)
      assert.equal(started(), 1)
      await advance(1)
      assert.equal((await call.answer()).state, 'resolved')
    })
  }

  test('a plain 403 brings no pause, no retry and no pace', async (t) => {
    const { exchange, api, started } = await limited(t, { connect })
    for (let turn = 0; turn < 12; turn++)
      assert.equal((await exchange({}, { status: 403, retry: 3 })).error.status, 403)
    assert.equal(started(), 12)
    assert.deepEqual(api(), { running: 0, queued: 0, pausedFor: 0 })
  })

  test('the pause is retry-after-ms, else Retry-After, else the reset of a spent count, else defaultPause', async (t) => {
    const { coord, exchange, api } = await limited(t, { connect, service: { defaultPause: 1_234, learn: false } })
    for (const [headers, pause] of [
      [{ 'retry-after-ms': '250', 'retry-after': '2', ...left(0) }, 250],
      [{ 'retry-after-ms': 'soon', 'retry-after': '2', ...left(0) }, 2_000],
      [{ 'retry-after': UNIX_DATE + 3, date }, 3_000],
      [{ 'retry-after': 'Fri, 15 Jan 2027 08:00:04 GMT', date }, 4_000],
      [left(0), 30_000],
      [left(1), 1_234],
      [{ 'retry-after': '999999999' }, 1_234],
    ]) {
      await exchange(headers, { status: 429 })
      assert.equal(api().pausedFor, pause, JSON.stringify(headers))
      coord.resume()
    }
  })

  for (const [name, headers] of [
    ['Retry-After', { 'retry-after': '11' }],
    ['a reset', left(0, { resetIn: 3_600 })],
  ]) {
    test(`when ${name} asks for more than maxPause, the call fails at once and the pause is maxPause`, async (t) => {
      const { exchange, api } = await limited(t, { connect, maxPause: 10_000 })
      assert.equal((await exchange(headers, { status: 429, retry: 5 })).error.status, 429)
      assert.equal(api().pausedFor, 10_000)
    })
  }
})

test('a defaultPause above maxPause is cut to it, and the call is still retried', async (t) => {
  const { send, api } = await limited(t, { maxPause: 1_000, service: { defaultPause: 9_000 } })
  ;(await send('/', { retry: 1 }).hit()).reply('', { status: 429 })
  await until(() => api().queued === 1)
  assert.equal(api().pausedFor, 1_000)
})

test('with a defaultPause of 0, a throttle that names no time pauses nothing', async (t) => {
  const { exchange, api } = await limited(t, { service: { defaultPause: 0 } })
  await exchange({}, { status: 429 })
  assert.equal(api().pausedFor, 0)
})

test('the pause begins at the headers, while the body is still on its way', async (t) => {
  const { send, api } = await limited(t)
  const call = send()
  ;(await call.hit()).res.writeHead(429).flushHeaders()
  await until(() => api().pausedFor > 0)
  assert.equal(call.state, 'pending')
})

for (const [name, status, headers, verdict, pauses] of [
  ['a 429', 429, {}, undefined, 'route'],
  ['a 403', 403, { 'retry-after': '5' }, undefined, 'route'],
  ['a 503', 503, {}, undefined, 'service'],
  ['a 529', 529, {}, undefined, 'service'],
  ['a global 429', 429, { 'x-ratelimit-global': 'true' }, undefined, 'service'],
  ['a 429 of global scope', 429, { 'x-ratelimit-scope': 'global' }, undefined, 'service'],
  ["a 429 with `pauses: 'service'`", 429, {}, { pauses: 'service' }, 'service'],
  ["a 503 with `pauses: 'route'`", 503, {}, { pauses: 'route' }, 'route'],
  ['a 400 with a `pause`', 400, {}, { pause: 5_000 }, 'service'],
  ["a 400 with a `pause` and `pauses: 'route'`", 400, {}, { pause: 5_000, pauses: 'route' }, 'route'],
]) {
  test(`${name} to a call with a route pauses the ${pauses}`, async (t) => {
    const { exchange, send, started, advance } = await limited(t)
    await exchange(headers, { status, route: 'a', classify: verdict && (() => verdict) })
    send('/', { route: 'a' })
    await advance(4_999)
    assert.equal(started(), 1)
    send('/', { route: 'b' })
    send('/')
    assert.equal(started(), pauses === 'route' ? 3 : 1)
    await advance(1)
    assert.equal(started(), 4)
  })
}

test("resume ends a route's pause", async (t) => {
  const { coord, exchange, send, started } = await limited(t)
  await exchange({}, { status: 429, route: 'a' })
  send('/', { route: 'a' })
  assert.equal(started(), 1)
  coord.resume('api')
  assert.equal(started(), 2)
})

test('when classify says that the credit is gone, there is no pause, retry or learning', async (t) => {
  const classify = () => ({ pause: 0, retryable: false })
  const { exchange, api, started, advance } = await limited(t, { service: { classify } })
  for (let turn = 0; turn < 12; turn++) {
    await exchange(turn % 2 ? left(0) : {}, { status: 429, retry: 3 })
    await advance(10)
  }
  assert.equal(started(), 12)
  assert.deepEqual(api(), { running: 0, queued: 0, pausedFor: 0 })
})

test('a verdict with a pause is a throttle, and so is retried', async (t) => {
  const { send, api, advance } = await limited(t)
  const call = send('/', { retry: 1, classify: () => ({ pause: 2_000 }) })
  ;(await call.hit()).reply('', { status: 400 })
  await until(() => api().pausedFor === 2_000)
  await advance(2_000)
  assert.equal(call.state, 'pending')
  assert.equal((await call.answer()).state, 'resolved')
})

test("a verdict's delay is this call's backoff, and holds no other", async (t) => {
  const { call, fail, started, advance } = openScene(t)
  call('a', { service: 'api', retry: 1, classify: () => ({ delay: 20_000 }) })
  await fail('a')
  call('b', { service: 'api' })
  await advance(19_999)
  assert.deepEqual(await started(), ['a', 'b'])
  await advance(1)
  assert.deepEqual(await started(), ['a', 'b', 'a'])
})

test('an HttpError that an operation throws is a throttle as a reply is', async (t) => {
  const { coord, call, fail } = openScene(t)
  for (const [status, retryAfter, pause] of [
    [529, undefined, 5_000],
    [403, 2_000, 2_000],
    [403, undefined, 0],
  ]) {
    call('a', { service: 'api' })
    await fail('a', new HttpError({ status, headers: new Headers(), retryAfter }))
    assert.equal(coord.stats().services.api.pausedFor, pause)
    coord.resume()
  }
})
