// What the errors of a `run` do to its service and its account.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { HttpError } from 'arkme-coordinator'
import { UNLIMITED } from '../support/coordinator.mjs'
import { openScene } from '../support/scene.mjs'

const lane = 'open'
const url = 'http://127.0.0.1:9'
const UNAUTHORIZED = { classify: () => ({ unauthorized: true }) }

const httpError = (status, retryAfter) => new HttpError({ status, headers: new Headers(), retryAfter })
const pausedFor = (coord, service) => coord.stats().services[service]?.pausedFor ?? 0
const answering = (status) => ({ defaultService: { ...UNLIMITED, fetch: async () => Response.json(1, { status }) } })

function signIn(t, coord, services = []) {
  const refresh = t.mock.fn(() => ({}))
  coord.login('me', { services, headers: {}, refresh })
  return () => refresh.mock.callCount()
}

for (const [status, retryAfter, classify, pause] of [
  [429, 3_000, undefined, 3_000],
  [503, undefined, undefined, 5_000],
  [429, 3_600_000, undefined, 60_000],
  [429, 3_000, () => ({ pause: 0 }), 0],
  [500, 3_000, undefined, 0],
]) {
  test(`a thrown ${status} that asks for ${retryAfter}${classify ? ', overruled,' : ''} pauses for ${pause} ms`, async (t) => {
    const { coord, call, fail } = openScene(t)
    call('a', { service: 'chat', classify })
    await fail('a', httpError(status, retryAfter))
    assert.equal(pausedFor(coord, 'chat'), pause)
  })
}

test('the verdict unauthorized refreshes once for all, and runs each operation once more', async (t) => {
  const { coord, call, fail, finish, started } = openScene(t)
  const refreshes = signIn(t, coord)
  const calls = [call('a', UNAUTHORIZED), call('b', { ...UNAUTHORIZED, lane: undefined })]
  await fail('a')
  await fail('b')
  await finish('a', 'done')
  await fail('b', new Error('again'))
  assert.deepEqual([await started(), refreshes()], [['a', 'b', 'a', 'b'], 1])
  assert.deepEqual([calls[0].value, calls[1].error.message], ['done', 'again'])
})

test('a thrown 401 refreshes nothing by itself, and neither does a verdict in another scope', async (t) => {
  const { coord, call, fail } = openScene(t)
  const refreshes = signIn(t, coord)
  const calls = [call('a'), call('b', { ...UNAUTHORIZED, scope: 'public' })]
  await fail('a', httpError(401))
  await fail('b')
  assert.deepEqual([refreshes(), ...calls.map(({ state }) => state)], [0, 'rejected', 'rejected'])
})

const throwing429 = () => Promise.reject(httpError(429))
const INNER_CALLS = {
  request: (coord) => coord.request({ lane, service: 'inner', url }),
  stream: (coord) => coord.stream({ lane, service: 'inner', url }),
  run: (coord) => coord.run({ lane, service: 'inner', operation: throwing429 }),
  batch: (coord) => coord.batch({ key: 'b', load: () => INNER_CALLS.run(coord) }).get(1),
}

for (const [method, inner] of Object.entries(INNER_CALLS)) {
  test(`the 429 of an inner ${method} pauses its own service, and not that of the operation`, async (t) => {
    const { coord } = openScene(t, answering(429))
    const outer = coord.run({ lane, service: 'outer', classify: () => ({ pause: 9 }), operation: () => inner(coord) })
    await assert.rejects(outer, { status: 429 })
    assert.deepEqual([pausedFor(coord, 'inner'), pausedFor(coord, 'outer')], [5_000, 0])
  })
}

for (const method of ['request', 'stream']) {
  test(`the 429 of a ${method} that began outside the operation does not pause again either`, async (t) => {
    const { coord } = openScene(t, answering(429))
    const begun = INNER_CALLS[method](coord)
    await assert.rejects(coord.run({ lane, service: 'outer', operation: () => begun }), { status: 429 })
    assert.equal(pausedFor(coord, 'outer'), 0)
  })
}

test('an error that operations throw again and again is judged each time', async (t) => {
  const { coord, call, fail } = openScene(t)
  const error = httpError(429)
  for (const service of ['one', 'two']) {
    call(service, { service })
    await fail(service, error)
    assert.equal(pausedFor(coord, service), 5_000)
  }
})

test("the 429 of a call inside decode does not pause the reply's service", async (t) => {
  const { coord } = openScene(t, answering(200))
  const decode = async () => INNER_CALLS.run(coord)
  await assert.rejects(coord.request({ lane, service: 'outer', url, decode, classify: () => ({ pause: 9 }) }))
  assert.deepEqual([pausedFor(coord, 'inner'), pausedFor(coord, 'outer')], [5_000, 0])
})

test('an inner 401 that a refresh did not cure sets off no second refresh', async (t) => {
  const { coord } = openScene(t, { ...answering(401), services: { api: { baseUrl: url } } })
  const refreshes = signIn(t, coord, ['api'])
  await assert.rejects(coord.run({ ...UNAUTHORIZED, operation: () => coord.request({ lane, url }) }), { status: 401 })
  assert.equal(refreshes(), 1)
})

test('an inner 401 that reaches decode sets off no second refresh either', async (t) => {
  const fetch = async (address) => Response.json(1, { status: address.endsWith('/inner') ? 401 : 200 })
  const { coord } = openScene(t, { services: { api: { baseUrl: url, fetch } } })
  const refreshes = signIn(t, coord, ['api'])
  const decode = t.mock.fn(() => coord.request({ lane, url: `${url}/inner` }))
  await assert.rejects(coord.request({ ...UNAUTHORIZED, lane, url, decode }), { status: 401 })
  assert.deepEqual([refreshes(), decode.mock.callCount()], [1, 1])
})

test("another coordinator's error is judged anew", async (t) => {
  const { coord } = openScene(t)
  const other = new coord.constructor(answering(429))
  await assert.rejects(coord.run({ lane, service: 'outer', operation: () => other.request({ lane: 'auth', url }) }))
  assert.equal(pausedFor(coord, 'outer'), 5_000)
})
