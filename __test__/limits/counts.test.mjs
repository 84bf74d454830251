import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openCoordinator, until } from '../support/coordinator.mjs'
import { left, limited } from '../support/limited.mjs'
import { aborter } from '../support/scene.mjs'
import { serve } from '../support/server.mjs'
import { overBothTransports } from '../support/transports.mjs'

const tokensLeft = (remaining, reset) => ({
  'x-ratelimit-limit-tokens': 1_000,
  'x-ratelimit-remaining-tokens': remaining,
  'x-ratelimit-reset-tokens': reset,
})

overBothTransports((connect) => {
  test('in mid-window the first count holds back later starts; at the reset one call asks, and the rest follow', async (t) => {
    const { exchange, sendMany, started, advance } = await limited(t, { connect })
    await exchange(left(2))
    const calls = sendMany(9)
    assert.equal(started(), 3)
    await calls[0].answer(left(1))
    await calls[1].answer(left(0))
    await advance(29_999)
    assert.equal(started(), 3)
    await advance(1)
    assert.equal(started(), 4)
    await calls[2].answer(left(4))
    assert.equal(started(), 8)
  })

  test('what is still in flight is taken off the count', async (t) => {
    const { sendMany, started } = await limited(t, { connect })
    await sendMany(4)[0].answer(left(5))
    sendMany(9)
    assert.equal(started(), 6)
  })

  test('the counts of a failure and of a 304 are learned, and those of a cache hit are not', async (t) => {
    const { server, exchange, request, api, advance } = await limited(t, { connect })
    const remaining = () => api().quotas.requests.remaining
    const read = () => request('/', { key: 'k', ttl: 40_000 })
    const first = read()
    ;(await server.hit(0)).reply('a', { headers: { etag: '"1"', ...left(2) } })
    await first
    await advance(30_000)
    await exchange(left(7), { status: 404 })
    assert.equal(remaining(), 7)
    assert.equal((await read()).source, 'cache')
    assert.equal(remaining(), 7)
    await advance(10_000)
    const again = read()
    ;(await server.hit(2)).reply(undefined, { status: 304, headers: left(4, { resetIn: 20 }) })
    await again
    assert.equal(remaining(), 4)
  })

  test('a learn function replaces the built-in reading', async (t) => {
    const seen = []
    const learn = ({ status, headers }) => {
      seen.push(status)
      const [used, limit] = headers.get('x-shopify-shop-api-call-limit').split('/').map(Number)
      return [{ name: 'bucket', limit, remaining: limit - used, resetIn: used * 500, refills: true }]
    }
    const { exchange, sendMany, started, api, advance } = await limited(t, { connect, service: { learn } })
    await exchange({ 'x-shopify-shop-api-call-limit': '38/40', ...left(0) }, { status: 201 })
    assert.deepEqual(api().quotas, { bucket: { limit: 40, remaining: 2, resetIn: 19_000, learned: true } })
    sendMany(9)
    assert.equal(started(), 3)
    await advance(1_000)
    assert.equal(started(), 5)
    assert.deepEqual(seen, [201])
  })

  test('a learn that throws fails the call with a TypeError, and a throttle still pauses', async (t) => {
    const cause = new Error('no such header')
    const learn = () => assert.fail(cause)
    const { exchange, api } = await limited(t, { connect, service: { learn } })
    for (const status of [200, 429]) {
      const { error } = await exchange({}, { status, retry: 2 })
      assert.ok(error instanceof TypeError)
      assert.equal(error.cause, cause)
    }
    assert.deepEqual(api(), { running: 0, queued: 0, pausedFor: 5_000 })
  })
})

test('calls that were queued before a count was known keep to it', async (t) => {
  const { sendMany, started } = await limited(t, { service: { concurrency: 1 } })
  await sendMany(5)[0].answer(left(0))
  assert.equal(started(), 1)
})

test('a count is learned at the headers, while the body is still on its way', async (t) => {
  const { send, api } = await limited(t)
  const call = send()
  ;(await call.hit()).res.writeHead(200, left(3)).flushHeaders()
  await until(() => api().quotas?.requests.remaining === 3)
  assert.equal(call.state, 'pending')
})

test('within a window the count only falls, though replies come out of order', async (t) => {
  const { sendMany, api, advance } = await limited(t)
  const [first, second] = sendMany(2)
  await advance(10)
  await second.answer(left(28, { limit: 30 }))
  await first.answer(left(29, { limit: 30 }))
  assert.equal(api().quotas.requests.remaining, 28)
})

test('a late reply from the window before does not spoil the new one', async (t) => {
  const { send, exchange, api, advance } = await limited(t)
  await exchange(left(2, { resetIn: 1 }))
  const late = send()
  await advance(1_000)
  await exchange(left(8))
  await late.answer(left(1, { resetIn: 0 }))
  assert.equal(api().quotas.requests.remaining, 8)
})

test('another program that spends the same quota is noticed at the next reply', async (t) => {
  const { exchange, send, started } = await limited(t)
  await exchange(left(8))
  await exchange(left(0))
  send()
  assert.equal(started(), 2)
})

test('an attempt that ends with no reply is taken to have been counted', async (t) => {
  const { exchange, send, api } = await limited(t)
  const { signal, abort } = aborter()
  await exchange(left(5))
  await send('/', { signal }).hit()
  abort()
  await until(() => api().running === 0)
  assert.equal(api().quotas.requests.remaining, 4)
})

test('a daily count runs beside a short one, and the tightest decides', async (t) => {
  const { exchange, sendMany, started, advance } = await limited(t)
  const both = (second, day) => ({ ratelimit: `"second";r=${second};t=1, "day";r=${day};t=80000` })
  await exchange(both(0, 3))
  const calls = sendMany(9)
  assert.equal(started(), 1)
  await advance(1_000)
  await calls[0].answer(both(8, 2))
  assert.equal(started(), 4)
})

test('a count is charged by its name, and one that refills lets calls go before it is full', async (t) => {
  const { exchange, sendMany, started, advance } = await limited(t)
  await exchange(tokensLeft(400, '6s'))
  sendMany(3, '/', { cost: { tokens: 300 } })
  await advance(1_999)
  assert.equal(started(), 2)
  await advance(1)
  assert.equal(started(), 3)
})

test('a cost above a learned limit is no error, and goes when the count is full', async (t) => {
  const { exchange, sendMany, started, advance } = await limited(t)
  await exchange(tokensLeft(400, '6s'))
  const [first] = sendMany(2, '/', { cost: { tokens: 1e300 } })
  await advance(5_999)
  assert.equal(started(), 1)
  await advance(1)
  assert.equal(started(), 2)
  await advance(5_000)
  assert.equal(started(), 3)
  assert.equal((await first.answer(tokensLeft(0, '6s'))).state, 'resolved')
})

test('a sync leaves a tenth of a learned count, and a click starts at once', async (t) => {
  const { exchange, sendMany, started } = await limited(t)
  await exchange(left(12, { limit: 100, resetIn: 3_600 }))
  sendMany(20, '/', { lane: 'sync' })
  assert.equal(started(), 3)
  sendMany(20)
  assert.equal(started(), 13)
})

test('a generous count never lifts a limit that the host has set', async (t) => {
  const { exchange, sendMany, started } = await limited(t, {
    service: { quotas: { requests: { limit: 3, per: 1e6 } } },
  })
  await exchange(left(1e6, { limit: 1e6 }))
  sendMany(9)
  assert.equal(started(), 3)
})

test('a count holds calls for maxPause at most, and then one asks again', async (t) => {
  const { exchange, sendMany, started, advance } = await limited(t, { maxPause: 20_000 })
  await exchange(left(0, { resetIn: 86_400 }))
  const calls = sendMany(5)
  await advance(19_999)
  assert.equal(started(), 1)
  await advance(1)
  await calls[0].answer(left(0, { resetIn: 86_380 }))
  assert.equal(started(), 2)
  await advance(20_000)
  assert.equal(started(), 3)
})

test('when the call that asks finds the count given back early, the rest follow', async (t) => {
  const { exchange, sendMany, started, advance } = await limited(t)
  await exchange(left(0, { resetIn: 3_600 }))
  const calls = sendMany(5)
  await advance(60_000)
  await calls[0].answer(left(8, { resetIn: 3_540 }))
  assert.equal(started(), 6)
})

test('when the call that asks finds no count any more, the rest follow', async (t) => {
  for (const resetIn of [30, 86_400]) {
    await t.test(`of ${resetIn} s`, async (t) => {
      const { exchange, sendMany, started, advance } = await limited(t)
      await exchange(left(0, { resetIn }))
      const calls = sendMany(5)
      await advance(Math.min(resetIn, 60) * 1_000)
      await calls[0].answer()
      assert.equal(started(), 6)
    })
  }
})

test('with `learn: false` counts hold nothing', async (t) => {
  const { exchange, sendMany, started, api } = await limited(t, { service: { learn: false } })
  await exchange(left(0))
  sendMany(5)
  assert.equal(started(), 6)
  assert.equal(api().quotas, undefined)
})

test('a result of learn that has the wrong shape is a TypeError', async (t) => {
  let result
  const { exchange } = await limited(t, { service: { learn: () => result } })
  for (result of [{}, Promise.resolve([]), [null], [{ name: 'a', remaining: '1', resetIn: 1 }]]) {
    const { error } = await exchange()
    assert.ok(error instanceof TypeError)
    assert.match(error.message, /learn/)
  }
})

test('absurd numbers from learn are ignored, and at most 16 counts are kept', async (t) => {
  let result
  const { exchange, api } = await limited(t, { service: { learn: () => result } })
  const count = (remaining, name = 'a') => ({ name, remaining, resetIn: 1_000 })
  for (result of [undefined, [], [count(NaN)], [count(-1)], [count(Infinity)]]) {
    assert.equal((await exchange()).state, 'resolved')
    assert.equal(api().quotas, undefined)
  }
  result = Array.from({ length: 100 }, (_, index) => count(5, `name ${index}`))
  await exchange()
  assert.equal(Object.keys(api().quotas).length, 16)
})

test("defaultService's learn reads the replies of an origin that was never declared", async (t) => {
  const server = await serve(t, (hit) => hit.reply(''))
  const coord = openCoordinator(t, { defaultService: { learn: () => [{ name: 'own', remaining: 3, resetIn: 1e6 }] } })
  await coord.request({ lane: 'open', url: server.url })
  assert.equal(coord.stats().services[server.url].quotas.own.remaining, 3)
})
