import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openScene } from '../support/scene.mjs'

const ONE = { concurrency: 1 }
const at = (route, call) => ({ service: 'api', route, ...call })
const withService = (t, api, options) => openScene(t, { services: { api }, ...options })

test('a route has its own limits, else those of defaultRoute', async (t) => {
  const { calls, started } = withService(t, { routes: { wide: { concurrency: 2 } }, defaultRoute: ONE })
  for (const route of ['wide', 'a', 'b', undefined]) calls(3, route ?? 'none', at(route))
  assert.deepEqual(await started(), ['wide', 'wide', 'a', 'b', 'none', 'none', 'none'])
})

test('with no defaultRoute, a route that is not listed has no limits', async (t) => {
  const { calls, started } = withService(t, { routes: { listed: ONE } })
  calls(50, 'a', at('other'))
  assert.equal((await started()).length, 50)
})

test('a route is kept apart for each scope and each service', async (t) => {
  const { calls, started } = openScene(t, { defaultService: { defaultRoute: ONE } })
  calls(2, 'ada', at('r', { scope: 'ada' }))
  calls(2, 'bob', at('r', { scope: 'bob' }))
  calls(2, 'elsewhere', at('r', { scope: 'ada', service: 'other' }))
  assert.deepEqual(await started(), ['ada', 'bob', 'elsewhere'])
})

test('a message to a quiet channel starts at once while another is flooded', async (t) => {
  const { call, calls, started, advance } = withService(t, { concurrency: 6, defaultRoute: { startsPerSecond: 1 } })
  calls(100, 'flooded', at('1'))
  call('quiet', at('2'))
  assert.deepEqual(await started(), ['flooded', 'quiet'])
  await advance(1_000)
  assert.deepEqual(await started(), ['flooded', 'quiet', 'flooded'])
})

test('a call that waits for its route takes no slot or token of its lane or service', async (t) => {
  const two = { concurrency: 2, startsPerSecond: 0.001, burst: 2 }
  const { call, calls, started } = withService(t, { ...two, defaultRoute: ONE }, { lanes: { open: two } })
  calls(5, 'a', at('a'))
  call('b', at('b'))
  assert.deepEqual(await started(), ['a', 'b'])
})

test("a call that waits for its service does not spend its route's token", async (t) => {
  const { call, started, finish } = withService(t, { ...ONE, defaultRoute: { startsPerSecond: 0.001 } })
  call('holder', at())
  call('routed', at('a'))
  await finish('holder')
  assert.deepEqual(await started(), ['holder', 'routed'])
})

test('a run with a route and no lane answers to that route alone', async (t) => {
  const api = { ...ONE, quotas: { calls: { limit: 1, per: 1_000 } }, defaultRoute: { concurrency: 2 } }
  const { coord, call, calls, started, finish } = withService(t, api, { total: ONE })
  call('holder', at())
  coord.pause('api')
  calls(3, 'free', at('a', { lane: undefined }))
  assert.deepEqual(await started(), ['holder', 'free', 'free'])
  await finish('free')
  assert.equal((await started()).length, 4)
})

test("a route's full queue refuses its own calls only, and the message holds no route", async (t) => {
  const { call, calls, started } = withService(t, { defaultRoute: { ...ONE, maxQueued: 1 } })
  const { error } = await calls(3, 'a', at('secret-channel'))[2].done
  assert.equal(error.code, 'ERR_QUEUE_FULL')
  assert.match(error.message, /route/)
  assert.doesNotMatch(error.message, /secret-channel/)
  call('b', at('b'))
  assert.deepEqual(await started(), ['a', 'b'])
})

test('configure changes the routes in use and those made later', async (t) => {
  const { coord, calls, started } = withService(t, { defaultRoute: ONE })
  calls(4, 'a', at('a'))
  calls(4, 'b', at('b'))
  coord.configure({ services: { api: { routes: { a: { concurrency: 3 } }, defaultRoute: { concurrency: 2 } } } })
  calls(4, 'c', at('c'))
  assert.equal((await started()).toSorted().join(''), 'aaabbcc')
})
