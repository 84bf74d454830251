import assert from 'node:assert/strict'
import { test } from 'node:test'
import { until } from '../support/coordinator.mjs'
import { limited } from '../support/limited.mjs'
import { aborter } from '../support/scene.mjs'
import { overBothTransports } from '../support/transports.mjs'

const DOWN = 'ERR_SERVICE_DOWN'

/** With a breaker that one failure has just opened. */
async function opened(t, { service, ...options } = {}) {
  const scene = await limited(t, { service: { breaker: { failures: 1 }, ...service }, ...options })
  await scene.exchange({}, { status: 502 })
  assert.equal(scene.api().breaker, 'open')
  return scene
}

overBothTransports((connect) => {
  test('five failures in a row open the breaker, and new calls fail at once, unsent', async (t) => {
    const service = { breaker: true, defaultPause: 0 }
    const { exchange, send, api, started, advance } = await limited(t, { connect, service })
    for (const status of [502, 503, 504]) await exchange({}, { status })
    const cut = send('/', { method: 'POST' })
    ;(await cut.hit()).res.destroy()
    assert.equal((await cut.done).error.code, 'ERR_NETWORK')
    const slow = send('/', { timeout: 100 })
    assert.equal(api().breaker, 'closed')
    await advance(100)
    assert.equal((await slow.done).error.code, 'ERR_TIMEOUT')
    const { error } = await send('/', { retry: 3 }).done
    assert.deepEqual([error.code, error.sent, api().breaker, started()], [DOWN, false, 'open', 5])
  })
})

test('any other reply counts as a success', async (t) => {
  const { exchange, api } = await limited(t, { service: { breaker: { failures: 2 }, defaultPause: 0, learn: false } })
  for (const status of [200, 404, 429, 500, 529]) {
    await exchange({}, { status: 502 })
    await exchange({}, { status })
    assert.equal(api().breaker, 'closed', `${status}`)
  }
})

test('there is no breaker unless one is asked for', async (t) => {
  const { exchange, api } = await limited(t)
  for (let turn = 0; turn < 9; turn++) assert.equal((await exchange({}, { status: 502 })).error.status, 502)
  assert.equal(api().breaker, undefined)
})

test('queued calls and those between attempts fail when it opens, and other services go on', async (t) => {
  const { coord, send, sendMany } = await limited(t, { service: { concurrency: 2, breaker: { failures: 2 } } })
  const resting = send('/', { retry: 5 })
  const [last, ...queued] = sendMany(3)
  const hit = await resting.hit()
  hit.reply('', { status: 502 })
  await hit.closed
  assert.equal((await last.answer({}, 502)).error.status, 502)
  for (const call of queued) assert.deepEqual([(await call.done).error.code, call.error.sent], [DOWN, false])
  assert.equal((await resting.done).error.sent, true)
  assert.equal(await coord.run({ lane: 'open', service: 'other', operation: () => 'up' }), 'up')
})

test('after openFor one call goes, and its success closes the breaker', async (t) => {
  const { send, sendMany, api, started, advance } = await opened(t)
  await advance(4_999)
  assert.equal((await send().done).error.code, DOWN)
  await advance(1)
  assert.equal(api().breaker, 'half-open')
  const [probe, other] = sendMany(2)
  assert.equal((await other.done).error.code, DOWN)
  await probe.answer()
  sendMany(3)
  assert.deepEqual([api().breaker, started()], ['closed', 5])
})

test('each probe that fails doubles the time, up to maxPause', async (t) => {
  const service = { breaker: { failures: 1, openFor: 1_000 } }
  const { exchange, api, advance } = await opened(t, { maxPause: 5_000, service })
  for (const openFor of [1_000, 2_000, 4_000, 5_000, 5_000]) {
    await advance(openFor - 1)
    assert.equal(api().breaker, 'open')
    await advance(1)
    assert.equal((await exchange({}, { status: 504 })).error.status, 504)
  }
})

test('resume closes it', async (t) => {
  const { coord, exchange, api } = await opened(t)
  for (const name of ['api', undefined]) {
    coord.resume(name)
    assert.equal(api().breaker, 'closed')
    assert.equal((await exchange({}, { status: 502 })).error.status, 502)
  }
})

for (const ending of ['is aborted', 'loses its account']) {
  test(`when the probe ${ending}, the next call is the probe`, async (t) => {
    const { coord, send, sendMany, api, advance } = await opened(t)
    const { signal, abort } = aborter()
    coord.login('ada')
    await advance(5_000)
    await send('/', { signal }).hit()
    if (ending === 'is aborted') abort()
    else coord.logout()
    await until(() => api().running === 0)
    const [probe, other] = sendMany(2)
    assert.equal((await other.done).error.code, DOWN)
    await probe.answer()
    assert.equal(api().breaker, 'closed')
  })
}

test('while it is open the cache answers, and staleIfError gives the old value', async (t) => {
  const { coord, exchange, advance } = await limited(t, { service: { breaker: { failures: 1 } } })
  const read = (call) =>
    coord.run({ lane: 'open', service: 'api', key: 'k', ttl: 100, operation: () => 'old', ...call })
  await read({ staleIfError: 60_000 })
  await exchange({}, { status: 502 })
  assert.equal(await read(), 'old')
  await advance(100)
  assert.equal(await read({ staleIfError: 60_000, operation: () => 'new' }), 'old')
  await assert.rejects(read(), { code: DOWN })
})
