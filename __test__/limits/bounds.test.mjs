// The tables of routes, paths and counts stay bounded, and forget only what they can spare.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { fakeTime, openCoordinator, track } from '../support/coordinator.mjs'
import { left, limited } from '../support/limited.mjs'
import { openScene, range } from '../support/scene.mjs'

/** Its `fetch` says at once that the count is spent. A socket for each of 10,000 calls would only be slower. */
function alwaysSpent(t) {
  const fetch = async () => new Response(null, { headers: left(0) })
  const coord = openCoordinator(t, {
    clock: fakeTime(t).clock,
    services: { api: { baseUrl: 'http://127.0.0.1', fetch } },
  })
  const request = (call) => coord.request({ lane: 'open', service: 'api', url: '/', ...call })
  const isHeld = (call) => {
    const before = coord.stats().services.api.queued
    track(request(call))
    return coord.stats().services.api.queued > before
  }
  return { request, isHeld }
}

test('of more than 10,000 counted users, the least recent is forgotten', async (t) => {
  const { request, isHeld } = alwaysSpent(t)
  const as = (user) => ({ headers: { authorization: `Bearer ${user}` } })
  for (const user of range(10_001)) await request(as(user))
  assert.deepEqual([isHeld(as(0)), isHeld(as(1))], [false, true])
})

test('of more than 10,000 paths, the least recent is forgotten', async (t) => {
  let headers = {}
  const fetch = async () => new Response(null, { headers })
  const { coord, request, api } = await limited(t, { service: { fetch } })
  await request('/plain')
  headers = left(0)
  for (const path of range(10_001)) await request(`/${path}`)
  track(request('/1'))
  track(request('/0'))
  assert.deepEqual([api().running, api().queued], [1, 1])
  coord.close()
})

test('a server that names ever new counts has 32 kept, and the newest among them', async (t) => {
  const { exchange, api, advance } = await limited(t)
  for (const index of range(100)) {
    await exchange(left(5, { name: `n${index}` }), { path: `/${index}` })
    await advance(1)
  }
  assert.equal(Object.keys(api().quotas).length, 32)
  assert.ok('n99' in api().quotas)
})

test('a flood of routes forgets none that is busy, paused or short of tokens', async (t) => {
  const api = { routes: { busy: { concurrency: 1 }, slow: { startsPerSecond: 0.001 } } }
  const { coord, call, finish, fail, started } = openScene(t, { services: { api } })
  const at = (route) => call(route, { service: 'api', route, classify: () => ({ pause: 1_000, pauses: 'route' }) })
  const kept = ['busy', 'slow', 'paused']
  kept.forEach(at)
  await finish('slow')
  await fail('paused')
  for (const index of range(5_000)) await coord.run({ lane: 'open', service: 'api', route: `${index}`, operation() {} })
  kept.forEach(at)
  assert.deepEqual(await started(), kept)
})

test('a flood of routes does not forget the count of an idle one', async (t) => {
  const { coord, exchange, send, api } = await limited(t)
  await exchange(left(0), { route: 'spent' })
  for (const index of range(5_000)) await coord.run({ lane: 'open', service: 'api', route: `${index}`, operation() {} })
  send('/', { route: 'spent' })
  assert.equal(api().queued, 1)
})

test('idle routes are forgotten, and so are the services that only they kept', async (t) => {
  const { coord } = openScene(t)
  for (const index of range(10_000)) await coord.run({ lane: 'open', service: `${index}`, route: 'a', operation() {} })
  assert.ok(Object.keys(coord.stats().services).length < 5_000)
})
